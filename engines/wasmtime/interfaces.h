// The interfaces that the host offers to components.
#pragma once

#include <vector>

#include "bridge.h"
#include "wherry/engine.h"

namespace wherry {

// What decides which of them a component gets.
struct Circumstances {
  bool concurrent = false;  // Its engine has the component model's async features.
  bool restricted = false;  // The network policy limits its hosts.
  bool served = false;      // It has many instances, so the exit of one is not the container's.
};

// In the order in which to link them.
std::vector<bridge::Interface> interfaces_for(Circumstances circumstances);

std::vector<ProvidedImport> component_imports();

}  // namespace wherry
