// The shim's side of a jail: starts its process, puts it in its cgroup, runs the hooks that belong on the host, and
// hears whether it is ready.
#pragma once

#include <array>
#include <functional>
#include <string>

#include "jail/cgroup/container_cgroup.h"
#include "jail/hooks.h"
#include "jail/program.h"
#include "options/options.h"
#include "rpc/roles.h"

namespace wherry {

// Refuses, by name, whatever the spec asks for that the jail does not build.
void check_jail_support(const Spec& spec, const Options& options);

// What a container's first process and its execs have in common.
struct JailSite {
  Executables& executables;
  const std::string& runner;
  const std::string& id;
  const std::string& bundle;
  const Spec& spec;
  const Settings& settings;
  const ContainerCgroup& cgroup;
};

struct JailOrder {
  // Called while the jail builds itself. Without it, the jail runs the pod's pause.
  std::function<const Program&()> program{};
  std::array<int, 3> stdio{-1, -1, -1};
  const Cancellation* cancellation = nullptr;

  // For an exec.
  std::string process{};
  int container_pidfd = -1;
};

// A process that is fully confined and waits to run its guest.
struct ReadyJail {
  Process process;
  Fd channel;
};

ReadyJail launch_jail(const JailSite& site, const JailOrder& order);

// Lets the guest run. With `await_hooks`, returns only once the startContainer hooks have succeeded.
void release_jail(Fd channel, bool await_hooks, const Cancellation* cancellation);

}  // namespace wherry
