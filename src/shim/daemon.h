// The long-lived process: one for each pod, or for each container outside a pod.
#pragma once

#include <string>

#include "wherry/engine.h"
#include "wherry/fd.h"

namespace wherry {

struct DaemonSetup {
  std::string name_space;
  std::string containerd_address;
  std::string events_address;
  std::string own_address;
  std::string pod;
  LogLevel log_level = LogLevel::Info;
};

// Serves until containerd shuts it down. `log` may be empty.
[[noreturn]] void run_daemon(const Engine& engine, const DaemonSetup& setup, Fd listener, Fd log);

}  // namespace wherry
