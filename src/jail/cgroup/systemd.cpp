#include "jail/cgroup/systemd.h"

#include <algorithm>
#include <functional>

#include "jail/cgroup/devices.h"
#include "jail/cgroup/limits.h"
#include "jail/cgroup/systemd_bus.h"
#include "jail/cgroup/unit_properties.h"
#include "sys/fail.h"

namespace wherry {
namespace {

constexpr const char* kNoSuchUnit = "org.freedesktop.systemd1.NoSuchUnit";
constexpr const char* kUnitExists = "org.freedesktop.systemd1.UnitExists";
constexpr const char* kUnknownProperty = "org.freedesktop.DBus.Error.PropertyReadOnly";
constexpr const char* kInvalidValue = "org.freedesktop.DBus.Error.InvalidArgs";

using Properties = std::vector<UnitProperty>;

CgroupValues wanted_values(const Resources& resources, bool v2) {
  CgroupValues values;
  for (auto& setting : v2 ? v2_settings(resources) : v1_settings(resources)) values[setting.file] = setting.value;
  return values;
}

void append_properties(SystemdCall& call, const Properties& properties) {
  for (const auto& [name, value, since] : properties) {
    if (const auto* number = std::get_if<std::uint64_t>(&value)) {
      call.append("(sv)", name.c_str(), "t", *number);
    } else if (const auto* word = std::get_if<std::string>(&value)) {
      call.append("(sv)", name.c_str(), "s", word->c_str());
    } else {
      call.open('r', "sv");
      call.append("s", name.c_str());
      call.open('v', "ay");
      call.append_bytes(std::get<UnitProperty::Bitmap>(value));
      call.close();
      call.close();
    }
  }
}

// Sends what `build` makes of the properties, and again without the newest while systemd refuses them. Its version
// would not tell, since distributions backport. The result is that of SystemdCall::send.
std::string send_supported(const char* method, Properties properties, const std::vector<std::string_view>& expected,
                           const std::function<void(SystemdCall&, const Properties&)>& build) {
  for (;;) {
    SystemdCall call(method);
    build(call, properties);
    const int newest = properties.empty() ? 0 : std::ranges::max(properties, {}, &UnitProperty::since).since;
    if (newest == 0) return call.send(expected);
    auto tolerated = expected;
    tolerated.insert(tolerated.end(), {kUnknownProperty, kInvalidValue});
    if (std::string error = call.send(tolerated); error != kUnknownProperty && error != kInvalidValue) return error;
    std::erase_if(properties, [&](const UnitProperty& property) { return property.since == newest; });
  }
}

// Under v1 a reload rewrites the device list from these. They can express less than the rules, but never more.
void append_devices(SystemdCall& call, const std::vector<DeviceRule>& requested) {
  const auto rules = complete_device_rules(requested);
  if (std::ranges::all_of(rules, &DeviceRule::allow)) return;
  call.append("(sv)", "DevicePolicy", "s", "strict");
  for (auto rule = rules.rbegin(); rule != rules.rend() && rule->allow; ++rule) {
    if (rule->type == 'a' || (rule->major < 0 && rule->minor >= 0)) continue;
    const char* kind = rule->type == 'b' ? "block" : "char";
    const std::string range = text("{}-{}", kind, rule->major < 0 ? "*" : std::to_string(rule->major));
    const std::string device = rule->minor < 0 ? range : text("/dev/{}/{}:{}", kind, rule->major, rule->minor);
    call.append("(sv)", "DeviceAllow", "a(ss)", 1, device.c_str(), rule->access.c_str());
  }
}

void forget_failure(const std::string& unit) {
  SystemdCall call("ResetFailedUnit");
  call.append("s", unit.c_str());
  call.send({kNoSuchUnit});
}

}  // namespace

std::optional<SystemdScope> SystemdScope::parse(const std::string& cgroups_path) {
  if (cgroups_path.starts_with('/') || std::ranges::count(cgroups_path, ':') != 2) return std::nullopt;
  const auto first = cgroups_path.find(':');
  const auto second = cgroups_path.rfind(':');
  const std::string slice = first == 0 ? "system.slice" : cgroups_path.substr(0, first);
  const std::string prefix = cgroups_path.substr(first + 1, second - first - 1);
  if (!slice.ends_with(".slice") || cgroups_path.find('/') != std::string::npos || cgroups_path.ends_with(':')) {
    fail(Code::InvalidArgument, "linux.cgroupsPath {} is not of the form NAME.slice:PREFIX:NAME", quote(cgroups_path));
  }
  return SystemdScope(slice, text("{}-{}.scope", prefix, cgroups_path.substr(second + 1)));
}

// `a-b.slice` lies in `a.slice`.
std::string SystemdScope::cgroup_path() const {
  std::string path;
  std::string name;
  for (const auto part : split(std::string_view(slice_).substr(0, slice_.rfind('.')), '-')) {
    name += text("{}{}", name.empty() ? "" : "-", part);
    path += text("/{}.slice", name);
  }
  return text("{}/{}", path, unit_);
}

void SystemdScope::start(pid_t pid, const Resources& resources, bool v2) const {
  const auto build = [&](SystemdCall& call, const Properties& limits) {
    call.append("ss", unit_.c_str(), "fail");
    call.open('a', "(sv)");
    call.append("(sv)(sv)", "Slice", "s", slice_.c_str(), "PIDs", "au", 1, pid);
    call.append("(sv)(sv)", "Delegate", "b", 1, "DefaultDependencies", "b", 0);
    call.append("(sv)", "CollectMode", "s", "inactive-or-failed");
    for (const char* accounting :
         {"MemoryAccounting", "CPUAccounting", "TasksAccounting", v2 ? "IOAccounting" : "BlockIOAccounting"}) {
      call.append("(sv)", accounting, "b", 1);
    }
    append_properties(call, limits);
    if (!v2) append_devices(call, resources.devices);
    call.close();
    call.append("a(sa(sv))", 0);
  };
  const Properties properties = unit_properties(wanted_values(resources, v2), v2);
  // Another runtime may have left a failed scope of this name.
  if (send_supported("StartTransientUnit", properties, {kUnitExists}, build).empty()) return;
  forget_failure(unit_);
  send_supported("StartTransientUnit", properties, {}, build);
}

void SystemdScope::update(const Resources& resources, const Cgroup& cgroup) const {
  CgroupValues values = wanted_values(resources, cgroup.is_v2());
  // These depend on each other, and an update may name only some.
  if (std::ranges::any_of(values, [](const auto& value) { return value.first.starts_with("cpu."); })) {
    for (const char* file : {"cpu.idle", "cpu.weight", "cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us"}) {
      if (const auto current = cgroup.read(file)) values[file] = *current;
    }
  }
  // systemd takes this one only when the scope starts.
  values.erase("memory.oom.group");
  send_supported("SetUnitProperties", unit_properties(values, cgroup.is_v2()), {},
                 [&](SystemdCall& call, const Properties& limits) {
                   call.append("sb", unit_.c_str(), 1);
                   call.open('a', "(sv)");
                   append_properties(call, limits);
                   call.close();
                 });
}

void SystemdScope::stop() const {
  SystemdCall call("StopUnit");
  call.append("ss", unit_.c_str(), "replace");
  call.send({kNoSuchUnit});
}

}  // namespace wherry
