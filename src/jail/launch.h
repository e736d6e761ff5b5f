// The shim's side of a jail. launch.cpp leads the handshake, from top to bottom, and steps.cpp answers it.
#pragma once

#include <array>
#include <string>
#include <variant>

#include "guest/listener.h"
#include "jail/cgroup/container_cgroup.h"
#include "jail/hooks.h"
#include "jail/payload.h"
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
  const ContainerCgroup* cgroup;  // Null for `wherry run`, where the jail also ends with this process.
};

struct PauseMode {};      // Builds a pod's sandbox container, which has no guest.
struct ContainerMode {};  // Builds a container for its guest.
struct ExecMode {         // Joins a running container.
  std::string process_json;
  int container_pidfd = -1;
};
using JailMode = std::variant<PauseMode, ContainerMode, ExecMode>;

struct JailOrder {
  JailMode mode;
  std::array<int, 3> stdio{-1, -1, -1};
  Limits limits{};
  std::vector<KeptSocket> sockets{};
};

// A process that is fully confined and waits to run its guest.
struct ReadyJail {
  Process process;
  JailChannel channel;
};

// A jail that is building itself. It borrows what the site names, and dropping it kills the process.
class JailLaunch {
 public:
  // Returns at once, so that the caller can find and compile the guest meanwhile.
  JailLaunch(const JailSite& site, const JailOrder& order, const Cancellation& cancellation);
  JailLaunch(JailLaunch&&) = default;
  JailLaunch& operator=(JailLaunch&&) = delete;
  ~JailLaunch();

  // Every mode but the pause waits for this.
  void hand_over(const Payload& payload) const { send_payload(channel_, payload); }

  ReadyJail await_ready() &&;

 private:
  void follow_fork();
  void run_host_hooks() const;
  [[noreturn]] void explain_death();

  JailSite site_;
  bool is_exec_;
  const Cancellation& cancellation_;
  JailChannel channel_;
  Process process_;
};

// Lets the guest run, and ends the handshake. With `await_hooks`, returns only once the startContainer hooks have
// succeeded.
void start_jail(JailChannel channel, bool await_hooks, const Cancellation* cancellation);

}  // namespace wherry
