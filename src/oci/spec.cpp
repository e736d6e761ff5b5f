#include "oci/spec.h"

#include <algorithm>
#include <filesystem>

#include "oci/spec_fields.h"
#include "sys/files.h"

namespace wherry {
namespace {

std::string read_spec_file(const std::string& bundle) { return read_file(bundle + "/config.json", kMaxSpecSize); }

std::string under(const std::string& bundle, const std::string& path) { return std::filesystem::path(bundle) / path; }

// -1 means "leave unchanged" to setuid, which would leave the guest root.
std::uint32_t read_id(const Json& json, std::string_view field) {
  if (json.is_null()) return 0;
  if (!json.is_number_unsigned() || json.get<std::uint64_t>() >= UINT32_MAX) {
    fail(Code::InvalidArgument, "process.user.{} is not a valid id", field);
  }
  return json.get<std::uint32_t>();
}

// C interfaces would cut such a string short. The value stays out of the message, as it may be a secret.
void refuse_nul(const Json& json, std::string_view field) {
  if (json.is_string() && json.get_ref<const std::string&>().find('\0') != std::string::npos) {
    fail(Code::InvalidArgument, "the field {} contains a NUL character", field);
  }
  if (!json.is_structured()) return;
  for (auto item = json.begin(); item != json.end(); ++item) {
    if (!json.is_object() || item.key() != "annotations")
      refuse_nul(*item, json.is_object() ? std::string_view(item.key()) : field);
  }
}

// Fields that `json` lacks keep the value that `process` has.
void read_process(const Json& json, ProcessSpec& process) {
  list_unknown_fields(json, "process.",
                      {"args", "env", "cwd", "terminal", "consoleSize", "user", "capabilities", "rlimits",
                       "noNewPrivileges", "apparmorProfile", "selinuxLabel", "oomScoreAdj", "commandLine"},
                      process.unsupported);
  process.args = member_as<std::vector<std::string>>(json, "args");
  process.env = member_as<std::vector<std::string>>(json, "env");
  process.terminal = member_as<bool>(json, "terminal");
  if (const auto cwd = member_as<std::string>(json, "cwd"); !cwd.empty()) process.cwd = under("/", cwd);
  if (const Json& size = member(json, "consoleSize"); !size.is_null()) {
    process.console_size = {member_as<std::uint32_t>(size, "width"), member_as<std::uint32_t>(size, "height")};
  }

  const Json& user = member(json, "user");
  process.uid = read_id(member(user, "uid"), "uid");
  process.gid = read_id(member(user, "gid"), "gid");
  process.additional_gids.clear();
  for (const Json& gid : member(user, "additionalGids")) {
    process.additional_gids.push_back(read_id(gid, "additionalGids"));
  }
  read_member(user, "umask", process.umask);

  if (const Json& sets = member(json, "capabilities"); !sets.is_null()) {
    Capabilities& capabilities = process.capabilities.emplace();
    read_member(sets, "bounding", capabilities.bounding);
    read_member(sets, "effective", capabilities.effective);
    read_member(sets, "inheritable", capabilities.inheritable);
    read_member(sets, "permitted", capabilities.permitted);
    read_member(sets, "ambient", capabilities.ambient);
  }
  for (const Json& limit : member(json, "rlimits")) {
    const auto type = member_as<std::string>(limit, "type");
    std::erase_if(process.rlimits, [&](const ResourceLimit& earlier) { return earlier.type == type; });
    process.rlimits.push_back({type, member_as<std::uint64_t>(limit, "soft"), member_as<std::uint64_t>(limit, "hard")});
  }
  process.no_new_privileges |= member_as<bool>(json, "noNewPrivileges");
  read_member(json, "apparmorProfile", process.apparmor_profile);
  read_member(json, "selinuxLabel", process.selinux_label);
  read_member(json, "oomScoreAdj", process.oom_score_adj);
}

IdMappings read_mappings(const Json& owner) {
  const auto read = [&](const char* key) {
    std::vector<IdMapping> ranges;
    for (const Json& range : member(owner, key)) {
      ranges.push_back({member_as<std::uint32_t>(range, "containerID"), member_as<std::uint32_t>(range, "hostID"),
                        member_as<std::uint32_t>(range, "size")});
    }
    return ranges;
  };
  return {read("uidMappings"), read("gidMappings")};
}

MountSpec read_mount(const Json& json, const std::string& bundle) {
  MountSpec mount;
  read_member(json, "destination", mount.destination);
  read_member(json, "type", mount.type);
  read_member(json, "source", mount.source);
  read_member(json, "options", mount.options);
  mount.mappings = read_mappings(json);
  if (mount.is_bind()) mount.source = under(bundle, mount.source);
  return mount;
}

DeviceSpec read_device(const Json& json) {
  DeviceSpec device;
  read_member(json, "path", device.path);
  read_member(json, "type", device.type);
  read_member(json, "major", device.major);
  read_member(json, "minor", device.minor);
  read_member(json, "fileMode", device.mode);
  read_member(json, "uid", device.uid);
  read_member(json, "gid", device.gid);
  return device;
}

void read_hooks(const Json& json, Spec& spec) {
  const std::initializer_list<std::string_view> stages{"prestart",       "createRuntime", "createContainer",
                                                       "startContainer", "poststart",     "poststop"};
  list_unknown_fields(json, "hooks.", stages, spec.unsupported);
  for (const auto stage : stages) {
    for (const Json& item : member(json, std::string(stage).c_str())) {
      Hook& hook = spec.hooks[std::string(stage)].emplace_back();
      read_member(item, "path", hook.path);
      read_member(item, "args", hook.args);
      read_member(item, "env", hook.env);
      read_member(item, "timeout", hook.timeout_seconds);
    }
  }
}

void read_linux(const Json& json, Spec& spec) {
  list_unknown_fields(json, "linux.",
                      {"namespaces", "uidMappings", "gidMappings", "devices", "cgroupsPath", "resources", "sysctl",
                       "seccomp", "rootfsPropagation", "maskedPaths", "readonlyPaths", "mountLabel"},
                      spec.unsupported);
  for (const Json& item : member(json, "namespaces")) {
    spec.namespaces.push_back({member_as<std::string>(item, "type"), member_as<std::string>(item, "path")});
  }
  for (const Json& item : member(json, "devices")) spec.devices.push_back(read_device(item));
  spec.mappings = read_mappings(json);
  spec.resources = read_resources(member(json, "resources"));
  read_member(json, "cgroupsPath", spec.cgroups_path);
  read_member(json, "sysctl", spec.sysctl);
  read_member(json, "rootfsPropagation", spec.root_propagation);
  read_member(json, "maskedPaths", spec.masked_paths);
  read_member(json, "readonlyPaths", spec.read_only_paths);
  read_member(json, "mountLabel", spec.mount_label);
}

}  // namespace

std::uint32_t host_id(const std::vector<IdMapping>& mappings, std::uint32_t container_id) {
  for (const auto& range : mappings) {
    if (container_id >= range.container_id && container_id - range.container_id < range.size) {
      return range.host_id + (container_id - range.container_id);
    }
  }
  if (!mappings.empty()) fail(Code::InvalidArgument, "the user namespace does not map the id {}", container_id);
  return container_id;
}

bool MountSpec::is_bind() const {
  return type == "bind" || std::ranges::count(options, "bind") > 0 || std::ranges::count(options, "rbind") > 0;
}

const NamespaceSpec* Spec::find_namespace(std::string_view type) const {
  const auto found = std::ranges::find(namespaces, type, &NamespaceSpec::type);
  return found == namespaces.end() ? nullptr : &*found;
}

bool Spec::has_own_pid_namespace() const {
  const NamespaceSpec* pid = find_namespace("pid");
  return pid != nullptr && pid->path.empty();
}

bool Spec::is_pod_sandbox() const {
  const auto type = annotations.find("io.kubernetes.cri.container-type");
  return type != annotations.end() && type->second == "sandbox";
}

Spec parse_spec(std::string_view document, const std::string& bundle) {
  Json json = parse_json(document, "config.json");
  if (!json.is_object()) fail(Code::InvalidArgument, "config.json is not a JSON object");
  refuse_nul(json, "");
  Spec spec;
  read_member(json, "ociVersion", spec.version);
  read_process(member(json, "process"), spec.process);
  spec.root_path = under(bundle, member_as<std::string>(member(json, "root"), "path"));
  if (member_as<std::string>(member(json, "root"), "path").empty()) {
    fail(Code::InvalidArgument, "config.json has no root.path");
  }
  read_member(member(json, "root"), "readonly", spec.root_read_only);
  read_member(json, "hostname", spec.hostname);
  read_member(json, "domainname", spec.domainname);
  read_member(json, "annotations", spec.annotations);
  for (const Json& mount : member(json, "mounts")) spec.mounts.push_back(read_mount(mount, bundle));
  read_hooks(member(json, "hooks"), spec);
  read_linux(member(json, "linux"), spec);
  if (const Json& seccomp = member(member(json, "linux"), "seccomp"); !seccomp.is_null()) {
    spec.seccomp = seccomp.dump();
    json["linux"].erase("seccomp");
  }
  spec.document = spec.seccomp.empty() ? std::string(document) : json.dump();
  return spec;
}

Spec read_spec(const std::string& bundle) { return parse_spec(read_spec_file(bundle), bundle); }

ProcessSpec parse_exec_process(std::string_view document, const ProcessSpec& container) {
  const Json json = parse_json(document, "the exec's process");
  refuse_nul(json, "");
  ProcessSpec process = container;
  read_process(json, process);
  return process;
}

std::optional<std::string> read_pod_id(const std::string& bundle) {
  const Json json = parse_json(read_spec_file(bundle), "config.json");
  for (const char* key : {"io.containerd.runc.v2.group", "io.kubernetes.cri.sandbox-id"}) {
    if (auto id = member_as<std::string>(member(json, "annotations"), key); !id.empty()) return id;
  }
  return std::nullopt;
}

}  // namespace wherry
