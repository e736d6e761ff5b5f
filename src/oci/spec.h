// The OCI runtime spec, as far as the jail builds it. Whatever else a spec asks for is listed in `unsupported`.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "oci/resources.h"

namespace wherry {

inline constexpr std::size_t kMaxSpecSize = std::size_t{16} << 20;

struct Capabilities {
  std::vector<std::string> bounding;
  std::vector<std::string> effective;
  std::vector<std::string> inheritable;
  std::vector<std::string> permitted;
  std::vector<std::string> ambient;
};

struct ResourceLimit {
  std::string type;
  std::uint64_t soft = 0;
  std::uint64_t hard = 0;
};

struct ConsoleSize {
  std::uint32_t width = 0;
  std::uint32_t height = 0;
};

struct ProcessSpec {
  std::vector<std::string> args;
  std::vector<std::string> env;
  std::string cwd = "/";
  bool terminal = false;
  std::optional<ConsoleSize> console_size;
  std::uint32_t uid = 0;
  std::uint32_t gid = 0;
  std::vector<std::uint32_t> additional_gids;
  std::uint32_t umask = 022;
  std::optional<Capabilities> capabilities;
  std::vector<ResourceLimit> rlimits;
  bool no_new_privileges = false;
  std::string apparmor_profile;
  std::string selinux_label;
  std::optional<int> oom_score_adj;
  std::vector<std::string> unsupported;
};

struct IdMapping {
  std::uint32_t container_id = 0;
  std::uint32_t host_id = 0;
  std::uint32_t size = 0;
};

struct IdMappings {
  std::vector<IdMapping> uids;
  std::vector<IdMapping> gids;
};

// The host's id for a container's id. Without mappings they are the same.
std::uint32_t host_id(const std::vector<IdMapping>& mappings, std::uint32_t container_id);

struct MountSpec {
  std::string destination;
  std::string type;
  std::string source;
  std::vector<std::string> options;
  IdMappings mappings;

  bool is_bind() const;
};

struct NamespaceSpec {
  std::string type;
  std::string path;  // Empty asks for a new one.
};

struct DeviceSpec {
  std::string path;
  std::string type;
  std::uint32_t major = 0;
  std::uint32_t minor = 0;
  std::uint32_t mode = 0666;
  std::uint32_t uid = 0;
  std::uint32_t gid = 0;
};

struct Hook {
  std::string path;
  std::vector<std::string> args;
  std::vector<std::string> env;
  std::optional<int> timeout_seconds;
};

struct Spec {
  // The spec as JSON without its seccomp profile, which is large and has no use once compiled.
  std::string document;
  std::string seccomp;

  std::string version;
  ProcessSpec process;
  std::string root_path;  // This and the sources of bind mounts are absolute.
  bool root_read_only = false;
  std::string hostname;
  std::string domainname;
  std::vector<MountSpec> mounts;
  std::map<std::string, std::vector<Hook>> hooks;  // By stage; none is empty.
  std::map<std::string, std::string> annotations;

  std::vector<NamespaceSpec> namespaces;
  IdMappings mappings;
  std::vector<DeviceSpec> devices;
  std::optional<std::string> cgroups_path;
  Resources resources;
  std::map<std::string, std::string> sysctl;
  std::string root_propagation;
  std::vector<std::string> masked_paths;
  std::vector<std::string> read_only_paths;
  std::string mount_label;
  std::vector<std::string> unsupported;

  const NamespaceSpec* find_namespace(std::string_view type) const;
  bool has_own_pid_namespace() const;
  bool is_pod_sandbox() const;
};

Spec parse_spec(std::string_view document, const std::string& bundle);
Spec read_spec(const std::string& bundle);

// The process of an exec. It keeps the container's confinement wherever it names none of its own.
ProcessSpec parse_exec_process(std::string_view document, const ProcessSpec& container);

// The id that a pod's containers share, if the bundle belongs to a pod.
std::optional<std::string> read_pod_id(const std::string& bundle);

}  // namespace wherry
