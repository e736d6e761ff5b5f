#include "bootstrap.pb.h"
#include "rpc/messages.h"
#include "shim/actions.h"
#include "sys/files.h"

namespace wherry {
namespace {

// In the form of the OCI runtime spec's "features". CRI allows user namespaces and recursive read-only mounts by it.
constexpr const char* kFeatures = R"({
  "ociVersionMin": "1.0.0",
  "ociVersionMax": "1.3.0",
  "hooks": ["prestart", "createRuntime", "createContainer", "startContainer", "poststart", "poststop"],
  "mountOptions": [
    "bind", "rbind", "idmap", "ridmap", "defaults", "private", "rprivate", "slave", "rslave", "shared", "rshared",
    "ro", "rro", "rw", "rrw", "nosuid", "rnosuid", "suid", "nodev", "rnodev", "dev", "noexec", "rnoexec", "exec",
    "noatime", "rnoatime", "relatime", "rrelatime", "strictatime", "rstrictatime", "nodiratime", "rnodiratime",
    "nosymfollow", "rnosymfollow", "symfollow", "rsymfollow", "rsuid", "rdev", "rexec", "unbindable", "runbindable",
    "atime", "ratime", "diratime", "rdiratime", "norelatime", "rnorelatime", "nostrictatime", "rnostrictatime",
    "sync", "async", "dirsync", "lazytime", "nolazytime", "silent", "loud", "iversion", "noiversion", "mand", "nomand"
  ],
  "linux": {
    "namespaces": ["cgroup", "ipc", "mount", "network", "pid", "time", "user", "uts"],
    "cgroup": {"v1": true, "v2": true, "systemd": true, "systemdUser": false, "rdma": false},
    "seccomp": {"enabled": true},
    "apparmor": {"enabled": true},
    "selinux": {"enabled": true},
    "intelRdt": {"enabled": false},
    "mountExtensions": {"idmap": {"enabled": true}}
  }
})";

}  // namespace

int version_action(const Engine& engine) {
  const EngineInfo info = engine.info();
  write_all(STDOUT_FILENO,
            text("containerd-shim-{0}-{1} (Wherry):\n  Runtime: {0}\n  Version: {2}\n  Engine: {3}\n", info.name,
                 info.runtime_version, WHERRY_VERSION, info.version),
            "the version");
  return 0;
}

int info_action(const Engine& engine) {
  pb::RuntimeInfo info;
  info.set_name(text("io.containerd.{}.{}", engine.info().name, engine.info().runtime_version));
  info.mutable_version()->set_version(WHERRY_VERSION);
  if (const std::string options = ::isatty(STDIN_FILENO) != 0 ? "" : read_all(STDIN_FILENO, "stdin");
      !options.empty()) {
    *info.mutable_options() = decode<pb::Any>(options);
  }
  *info.mutable_features() = to_any("types.containerd.io/opencontainers/runtime-spec/1/features/Features", kFeatures);
  write_all(STDOUT_FILENO, info.SerializeAsString(), "the runtime's description");
  return 0;
}

}  // namespace wherry
