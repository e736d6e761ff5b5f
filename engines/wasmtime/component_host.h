// What all of a container's components share, and the linking of each. It must live until the process ends.
#pragma once

#include <string>
#include <vector>

#include "capacity.h"
#include "component_files.h"
#include "http_client.h"
#include "mapped_component.h"

namespace wherry {

class ComponentHost {
 public:
  // What is one component's alone. Whatever its tables lead to must live until the process ends.
  struct Own {
    std::string name;  // For messages.
    std::vector<std::string> args;
    std::vector<std::string> environment;  // `NAME=value` entries.
    std::string cwd;
    ComponentFiles& files;
    bridge::StoresSpec stores;
    bridge::PermitTable permits{};
    std::vector<const bridge::Extension*> extensions{};
    std::uint64_t largest_memory = 0;  // In bytes. Zero is no limit.
  };

  // `served` is null for a command.
  ComponentHost(const RuntimeContext& context, const Capacity* served);

  // Whether files and local stores may wait on other threads than their guest's.
  bool waits_elsewhere() const { return waits_elsewhere_; }
  const bridge::Client* client() const { return client_; }

  // Runs no guest code.
  const bridge::LinkedComponent* link(const MappedComponent& component, const Entry& entry, const Own& own);

 private:
  const bool is_served_;
  const bool waits_elsewhere_;
  NetworkPolicy policy_;
  const bridge::NetworkTable network_;
  HttpClient http_;
  const bridge::Client* client_ = nullptr;
};

}  // namespace wherry
