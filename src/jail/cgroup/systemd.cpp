#include "jail/cgroup/systemd.h"

#include <algorithm>
#include <array>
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

void add_property(BusWriter& list, const std::string& name, const char* type, const BusWriter::Filler& value) {
  list.add_struct([&](BusWriter& property) {
    property.add(name);
    property.add_variant(type, value);
  });
}

void add_switch(BusWriter& list, const std::string& name, bool on) {
  add_property(list, name, "b", [&](BusWriter& value) { value.add(on); });
}

void add_properties(BusWriter& list, const Properties& properties) {
  constexpr std::array kTypes{"t", "s", "ay"};  // Of UnitProperty's alternatives.
  for (const UnitProperty& property : properties) {
    add_property(list, property.name, kTypes.at(property.value.index()),
                 [&](BusWriter& value) { std::visit([&](const auto& held) { value.add(held); }, property.value); });
  }
}

// Sends what `build` makes of the properties, and again without the newest while systemd refuses them. Its version
// would not tell, since distributions backport. The result is that of call_systemd.
std::string send_supported(const char* method, Properties properties, const std::vector<std::string_view>& expected,
                           const std::function<void(BusWriter&, const Properties&)>& build) {
  for (;;) {
    const auto arguments = [&](BusWriter& request) { build(request, properties); };
    const int newest = properties.empty() ? 0 : std::ranges::max(properties, {}, &UnitProperty::since).since;
    if (newest == 0) return call_systemd(method, arguments, expected);
    auto tolerated = expected;
    tolerated.insert(tolerated.end(), {kUnknownProperty, kInvalidValue});
    std::string error = call_systemd(method, arguments, tolerated);
    if (error != kUnknownProperty && error != kInvalidValue) return error;
    std::erase_if(properties, [&](const UnitProperty& property) { return property.since == newest; });
  }
}

// Under v1 a reload rewrites the device list from these. They can express less than the rules, but never more.
void add_devices(BusWriter& list, const std::vector<DeviceRule>& requested) {
  const auto rules = complete_device_rules(requested);
  if (std::ranges::all_of(rules, &DeviceRule::allow)) return;
  add_properties(list, {{"DevicePolicy", "strict"}});
  for (auto rule = rules.rbegin(); rule != rules.rend() && rule->allow; ++rule) {
    if (rule->type == 'a' || (rule->major < 0 && rule->minor >= 0)) continue;
    const char* kind = rule->type == 'b' ? "block" : "char";
    const std::string range = text("{}-{}", kind, rule->major < 0 ? "*" : std::to_string(rule->major));
    const std::string device = rule->minor < 0 ? range : text("/dev/{}/{}:{}", kind, rule->major, rule->minor);
    const auto pair = [&](BusWriter& fields) {
      fields.add(device);
      fields.add(rule->access);
    };
    add_property(list, "DeviceAllow", "a(ss)",
                 [&](BusWriter& value) { value.add_array("(ss)", [&](BusWriter& pairs) { pairs.add_struct(pair); }); });
  }
}

void forget_failure(const std::string& unit) {
  call_systemd("ResetFailedUnit", [&](BusWriter& request) { request.add(unit); }, {kNoSuchUnit});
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
  const auto add_process = [&](BusWriter& pids) { pids.add(static_cast<std::uint32_t>(pid)); };
  const auto build = [&](BusWriter& request, const Properties& limits) {
    request.add(unit_);
    request.add(std::string("fail"));
    request.add_array("(sv)", [&](BusWriter& list) {
      add_properties(list, {{"Slice", slice_}, {"CollectMode", "inactive-or-failed"}});
      add_property(list, "PIDs", "au", [&](BusWriter& value) { value.add_array("u", add_process); });
      add_switch(list, "DefaultDependencies", false);
      for (const char* name : {"Delegate", "MemoryAccounting", "CPUAccounting", "TasksAccounting",
                               v2 ? "IOAccounting" : "BlockIOAccounting"}) {
        add_switch(list, name, true);
      }
      add_properties(list, limits);
      if (!v2) add_devices(list, resources.devices);
    });
    request.add_array("(sa(sv))", [](BusWriter& /*auxiliary_units*/) {});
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
                 [&](BusWriter& request, const Properties& limits) {
                   request.add(unit_);
                   request.add(true);  // Until the next boot only.
                   request.add_array("(sv)", [&](BusWriter& list) { add_properties(list, limits); });
                 });
}

void SystemdScope::stop() const {
  const auto arguments = [&](BusWriter& request) {
    request.add(unit_);
    request.add(std::string("replace"));
  };
  call_systemd("StopUnit", arguments, {kNoSuchUnit});
}

}  // namespace wherry
