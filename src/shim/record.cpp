#include "shim/record.h"

#include "jail/cgroup/container_cgroup.h"
#include "jail/hooks.h"
#include "jail/rootfs.h"
#include "oci/json.h"
#include "sys/files.h"
#include "wherry/log.h"

namespace wherry {
namespace {

constexpr int kFormatVersion = 1;

std::string record_path(const std::string& bundle) { return bundle + "/wherry.json"; }

}  // namespace

void save_record(const std::string& bundle, const Record& record) {
  Json json{{"version", kFormatVersion},
            {"id", record.id},
            {"cgroupsPath", record.cgroups_path},
            {"poststop", record.has_poststop_hooks}};
  if (const auto& native = record.native) {
    json["native"] = {
        {"executable", native->executable}, {"root", native->state_root}, {"systemd", native->systemd_cgroup}};
  }
  publish_file(record_path(bundle), json.dump(), 0600);
}

std::optional<Record> load_record(const std::string& bundle) {
  const auto document = read_if_exists(AT_FDCWD, record_path(bundle));
  if (!document) return std::nullopt;
  const Json json = parse_json(*document, record_path(bundle));
  if (member(json, "version") != kFormatVersion) {
    fail(Code::FailedPrecondition, "{} was written by a later release of Wherry", record_path(bundle));
  }
  Record record{member_as<std::string>(json, "id"), member_as<std::string>(json, "cgroupsPath"),
                member_as<bool>(json, "poststop")};
  if (const Json& native = member(json, "native"); !native.is_null()) {
    record.native = {member_as<std::string>(native, "executable"), member_as<std::string>(native, "root"),
                     member_as<bool>(native, "systemd")};
  }
  return record;
}

void destroy_container(const std::string& bundle) {
  const auto record = load_record(bundle);
  if (record && record->native) {
    try {
      OciRuntime(*record->native, record->id, bundle).remove();
    } catch (const Error& error) {
      // Removing the cgroup ends the container all the same.
      if (record->cgroups_path.empty()) throw;
      log(LogLevel::Warn, error.what());
    }
  }
  if (record && !record->cgroups_path.empty()) ContainerCgroup(record->cgroups_path).destroy();
  unmount_rootfs(bundle);
  if (!record) return;
  if (record->has_poststop_hooks) run_hooks("poststop", {read_spec(bundle), record->id, bundle});
  ::unlink(record_path(bundle).c_str());
}

}  // namespace wherry
