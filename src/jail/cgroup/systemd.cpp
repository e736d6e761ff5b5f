#include "jail/cgroup/systemd.h"

#include <algorithm>
#include <map>

#include "jail/cgroup/devices.h"
#include "jail/cgroup/limits.h"
#include "jail/cgroup/systemd_bus.h"
#include "sys/fail.h"

namespace wherry {
namespace {

constexpr const char* kNoSuchUnit = "org.freedesktop.systemd1.NoSuchUnit";

std::uint64_t to_limit(std::string_view value) { return parse_number<std::uint64_t>(value).value_or(UINT64_MAX); }

std::vector<std::uint8_t> to_bitmap(std::string_view list) {
  std::vector<std::uint8_t> bitmap;
  for (const auto range : split(list, ',')) {
    const auto first = parse_number<std::uint16_t>(trim(range.substr(0, range.find('-'))));
    const auto last = parse_number<std::uint16_t>(trim(range.substr(range.find('-') + 1)));
    if (!first || !last) fail(Code::InvalidArgument, "linux.resources.cpu: {} is not a list of ranges", quote(list));
    bitmap.resize(std::max<std::size_t>(bitmap.size(), (*last / 8) + 1));
    for (unsigned bit = *first; bit <= *last; ++bit) bitmap[bit / 8] |= 1U << (bit % 8);
  }
  return bitmap;
}

void append_limits(SystemdCall& call, const Resources& resources, bool v2) {
  const std::map<std::string_view, const char*> properties{{"memory.max", "MemoryMax"},
                                                           {"memory.swap.max", "MemorySwapMax"},
                                                           {"memory.low", "MemoryLow"},
                                                           {"memory.min", "MemoryMin"},
                                                           {"memory.high", "MemoryHigh"},
                                                           {"cpu.weight", "CPUWeight"},
                                                           {"io.weight", "IOWeight"},
                                                           {"pids.max", "TasksMax"},
                                                           {"memory.limit_in_bytes", "MemoryLimit"},
                                                           {"cpu.shares", "CPUShares"},
                                                           {"cpuset.cpus", "AllowedCPUs"},
                                                           {"cpuset.mems", "AllowedMemoryNodes"}};
  for (const auto& setting : v2 ? v2_settings(resources) : v1_settings(resources)) {
    const auto property = properties.find(setting.file);
    if (property == properties.end()) continue;
    if (!setting.file.starts_with("cpuset")) {
      call.append("(sv)", property->second, "t", to_limit(setting.value));
    } else if (v2) {
      call.open('r', "sv");
      call.append("s", property->second);
      call.open('v', "ay");
      call.append_bytes(to_bitmap(setting.value));
      call.close();
      call.close();
    }
  }
  if (resources.cpu_period) call.append("(sv)", "CPUQuotaPeriodUSec", "t", *resources.cpu_period);
  if (resources.cpu_quota) {
    // systemd keeps whole percents, and rounding down would starve a small quota.
    const std::int64_t period = resources.cpu_period.value_or(100'000);
    const std::int64_t percent = ((*resources.cpu_quota * 100) + period - 1) / period;
    call.append("(sv)", "CPUQuotaPerSecUSec", "t",
                *resources.cpu_quota < 0 ? UINT64_MAX : static_cast<std::uint64_t>(percent) * 10'000);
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
  const auto attempt = [&](std::initializer_list<std::string_view> expected) {
    SystemdCall call("StartTransientUnit");
    call.append("ss", unit_.c_str(), "fail");
    call.open('a', "(sv)");
    call.append("(sv)(sv)", "Slice", "s", slice_.c_str(), "PIDs", "au", 1, pid);
    call.append("(sv)(sv)", "Delegate", "b", 1, "DefaultDependencies", "b", 0);
    call.append("(sv)", "CollectMode", "s", "inactive-or-failed");
    for (const char* accounting :
         {"MemoryAccounting", "CPUAccounting", "TasksAccounting", v2 ? "IOAccounting" : "BlockIOAccounting"}) {
      call.append("(sv)", accounting, "b", 1);
    }
    append_limits(call, resources, v2);
    if (!v2) append_devices(call, resources.devices);
    call.close();
    call.append("a(sa(sv))", 0);
    return call.send(expected).empty();
  };
  // Another runtime may have left a failed scope of this name.
  if (attempt({"org.freedesktop.systemd1.UnitExists"})) return;
  forget_failure(unit_);
  attempt({});
}

void SystemdScope::update(const Resources& resources, bool v2) const {
  SystemdCall call("SetUnitProperties");
  call.append("sb", unit_.c_str(), 1);
  call.open('a', "(sv)");
  append_limits(call, resources, v2);
  call.close();
  call.send();
}

void SystemdScope::stop() const {
  SystemdCall call("StopUnit");
  call.append("ss", unit_.c_str(), "replace");
  call.send({kNoSuchUnit});
}

}  // namespace wherry
