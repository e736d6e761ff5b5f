// The blocking part of Create: from the request to a first process that waits to be started.
#pragma once

#include <memory>

#include "jail/signals.h"
#include "shim/workload.h"
#include "task.pb.h"

namespace wherry {

struct Created {
  std::unique_ptr<Workload> workload;
  Launched first;
  SignalSender signal_sender = signal_jail;  // For each of its processes.
  bool has_own_pid_namespace = false;
  bool needs_host_mount = false;  // Otherwise the jail's own copy of the root is enough.
};

StdioUris stdio_uris(const auto& request) {
  return {request.stdin_uri(), request.stdout_uri(), request.stderr_uri(), request.terminal()};
}

// Leaves nothing behind when it fails.
Created create_container(Pod& pod, const pb::CreateRequest& request, Deadline deadline,
                         const Cancellation& cancellation);

}  // namespace wherry
