// The interfaces that the host offers to components.
#pragma once

#include <string>
#include <vector>

#include "bridge.h"
#include "wherry/engine.h"

namespace wherry {

// What decides which of them a component gets.
struct Circumstances {
  bool concurrent = false;  // Its engine has the component model's async features.
  bool restricted = false;  // The network policy limits its hosts.
  bool served = false;      // It has many instances, so the exit of one is not the container's.
  std::vector<std::string> imports{};
};

// In the order in which to link them.
std::vector<bridge::Interface> interfaces_for(const Circumstances& circumstances);

// Whether some of `imports` need one of the interfaces beyond WASI's own.
bool is_imported(bridge::Interface interface, const std::vector<std::string>& imports);

std::vector<ProvidedImport> component_imports();

bool is_provided(std::string_view name, const std::vector<ProvidedImport>& provided);

}  // namespace wherry
