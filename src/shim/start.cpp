#include <filesystem>

#include "bootstrap.pb.h"
#include "jail/cgroup/cgroup.h"
#include "oci/spec.h"
#include "shim/actions.h"
#include "shim/daemon.h"
#include "shim/runc_options.h"
#include "sys/fail.h"
#include "sys/files.h"
#include "sys/process.h"
#include "sys/sha256.h"
#include "sys/sockets.h"

namespace wherry {
namespace {

LogLevel from_containerd(int level) {
  if (level <= 0) return level < 0 ? LogLevel::Debug : LogLevel::Info;
  return level <= 4 ? LogLevel::Warn : LogLevel::Error;
}

// containerd 2.3 and later describe the shim on stdin. Earlier ones use flags, and put the options on stdin.
pb::BootstrapParams read_parameters(const CommandLine& line) {
  pb::BootstrapParams given;
  const std::string input = ::isatty(STDIN_FILENO) == 0 ? read_all(STDIN_FILENO, "stdin") : "";
  const bool parsed = given.ParseFromString(input);
  if (parsed && !given.grpc_address().empty() && (line.id.empty() || given.instance_id() == line.id)) return given;

  pb::BootstrapParams from_flags;
  from_flags.set_instance_id(line.id);
  from_flags.set_containerd_namespace(line.name_space);
  from_flags.set_grpc_address(line.address);
  from_flags.set_ttrpc_address(environment_value("TTRPC_ADDRESS").value_or(""));
  from_flags.set_log_level(line.debug ? -4 : 0);
  if (pb::Any options; options.ParseFromString(input)) *from_flags.add_extensions()->mutable_value() = options;
  if (line.id.empty() || line.name_space.empty()) fail(Code::InvalidArgument, "start needs -id and -namespace");
  return from_flags;
}

// Only a sandbox of containerd's Sandbox API has a bundle without a spec.
void refuse_sandbox_api(const std::string& bundle) {
  if (std::filesystem::exists(bundle + "/config.json")) return;
  fail(Code::Unimplemented,
       "the bundle has no config.json, as with sandboxer = \"shim\". Wherry does not serve containerd's Sandbox API: "
       "set sandboxer = \"podsandbox\" for this runtime, or in containerd 1.7 sandbox_mode");
}

// The daemon inherits the cgroup. Relative cgroup paths still start at containerd's, where `delete` will seek them.
void join_shim_cgroup(const pb::BootstrapParams& given) {
  for (const auto& extension : given.extensions()) {
    const std::string path = runc_options(extension.value()).value_or(pb::RuncOptions()).shim_cgroup();
    try {
      if (!path.empty()) Cgroup::join(path);
    } catch (const Error& error) {
      fail(error.code(), "the option ShimCgroup: {}", error.what());
    }
  }
}

// Empty when a live shim has the address.
Fd claim(const std::string& address) {
  Fd listener = try_listen(address);
  if (listener || try_connect(address) || errno == EAGAIN) return listener;
  ::unlink(socket_path(address).c_str());
  return try_listen(address);
}

}  // namespace

int start_action(const Engine& engine, const CommandLine& line) {
  const pb::BootstrapParams given = read_parameters(line);
  const std::string bundle = line.bundle.empty() ? std::filesystem::current_path().string() : line.bundle;
  refuse_sandbox_api(bundle);
  join_shim_cgroup(given);
  const auto pod = read_pod_id(bundle);
  const std::string folder = given.socket_dir().empty() ? "/run/containerd/s" : given.socket_dir();
  const std::string group =
      text("{}/{}/{}", given.grpc_address(), given.containerd_namespace(), pod.value_or(given.instance_id()));
  const std::string address = text("unix://{}/{}", folder, sha256(group));

  publish_file(bundle + "/address", address);
  make_dirs(folder, 0700);
  if (Fd listener = claim(address)) {
    // Read and write, so that it opens at once and keeps its content while containerd is down.
    Fd log = open_if_exists(AT_FDCWD, bundle + "/log", O_RDWR | O_APPEND | O_NONBLOCK);
    // This process is fresh and has one thread, so the daemon needs no second exec.
    if (check(::fork(), "start the shim") == 0) {
      run_daemon(engine,
                 {given.containerd_namespace(), given.grpc_address(), given.ttrpc_address(), address, pod.value_or(""),
                  from_containerd(given.log_level())},
                 std::move(listener), std::move(log));
    }
  }
  write_all(STDOUT_FILENO, address, "the address");
  return 0;
}

}  // namespace wherry
