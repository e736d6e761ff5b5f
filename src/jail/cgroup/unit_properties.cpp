#include "jail/cgroup/unit_properties.h"

#include <algorithm>
#include <array>
#include <cctype>

#include "sys/fail.h"

namespace wherry {
namespace {

constexpr std::uint64_t kInfinity = UINT64_MAX;
constexpr std::uint64_t kIdleWeight = 0;
constexpr std::uint64_t kDefaultPeriod = 100'000;

struct Counterpart {
  const char* file;
  const char* property;
  int since = 0;
};

constexpr std::array kNumbers{Counterpart{"memory.max", "MemoryMax"},
                              Counterpart{"memory.swap.max", "MemorySwapMax"},
                              Counterpart{"memory.zswap.max", "MemoryZSwapMax", 253},
                              Counterpart{"memory.low", "MemoryLow"},
                              Counterpart{"memory.min", "MemoryMin"},
                              Counterpart{"memory.high", "MemoryHigh"},
                              Counterpart{"memory.limit_in_bytes", "MemoryLimit"},
                              Counterpart{"pids.max", "TasksMax"}};

// As the kernel reads a limit: a number with an optional binary unit. `max` and -1 lift it.
std::uint64_t to_limit(std::string_view value) {
  const auto unit = value.empty() ? std::string_view::npos
                                  : std::string_view("KMGTPE").find(static_cast<char>(std::toupper(value.back())));
  if (unit == std::string_view::npos) return parse_number<std::uint64_t>(value).value_or(kInfinity);
  const std::uint64_t count = parse_number<std::uint64_t>(value.substr(0, value.size() - 1)).value_or(kInfinity);
  const std::size_t shift = 10 * (unit + 1);
  return count > (kInfinity >> shift) ? kInfinity : count << shift;
}

UnitProperty::Bitmap to_bitmap(std::string_view list) {
  UnitProperty::Bitmap bitmap;
  for (const auto range : split(list, ',')) {
    const auto first = parse_number<std::uint16_t>(trim(range.substr(0, range.find('-'))));
    const auto last = parse_number<std::uint16_t>(trim(range.substr(range.find('-') + 1)));
    if (!first || !last) fail(Code::InvalidArgument, "linux.resources.cpu: {} is not a list of ranges", quote(list));
    bitmap.resize(std::max<std::size_t>(bitmap.size(), (*last / 8) + 1));
    for (unsigned bit = *first; bit <= *last; ++bit) bitmap[bit / 8] |= 1U << (bit % 8);
  }
  return bitmap;
}

// Empty when the file is not set.
std::string_view value_of(const CgroupValues& values, const char* file) {
  const auto found = values.find(file);
  return found == values.end() ? std::string_view() : trim(found->second);
}

void add_cpu_quota(std::string_view quota, std::string_view period, std::vector<UnitProperty>& properties) {
  if (!period.empty()) properties.push_back({"CPUQuotaPeriodUSec", to_limit(period)});
  if (quota.empty()) return;
  std::uint64_t per_second = kInfinity;
  if (const auto limit = parse_number<std::uint64_t>(quota)) {
    // systemd keeps whole percents, and rounding down would starve a small quota.
    const std::uint64_t length = period.empty() ? kDefaultPeriod : std::max<std::uint64_t>(to_limit(period), 1);
    per_second = ((*limit * 100) + length - 1) / length * 10'000;
  }
  properties.push_back({"CPUQuotaPerSecUSec", per_second});
}

void add_cpu(const CgroupValues& values, bool v2, std::vector<UnitProperty>& properties) {
  const bool idle = value_of(values, "cpu.idle") == "1";
  if (const auto weight = value_of(values, v2 ? "cpu.weight" : "cpu.shares"); !weight.empty() && !idle)
    properties.push_back({v2 ? "CPUWeight" : "CPUShares", to_limit(weight)});
  // Under v1, and before this release, systemd leaves cpu.idle alone.
  if (v2 && idle) properties.push_back({"CPUWeight", kIdleWeight, 252});

  if (!v2)
    return add_cpu_quota(value_of(values, "cpu.cfs_quota_us"), value_of(values, "cpu.cfs_period_us"), properties);
  auto bandwidth = split(value_of(values, "cpu.max"), ' ');
  bandwidth.resize(2);
  add_cpu_quota(bandwidth[0], bandwidth[1], properties);
  for (const auto& [file, property] :
       {std::pair{"cpuset.cpus", "AllowedCPUs"}, std::pair{"cpuset.mems", "AllowedMemoryNodes"}}) {
    if (const auto list = value_of(values, file); !list.empty()) properties.push_back({property, to_bitmap(list)});
  }
}

}  // namespace

std::vector<UnitProperty> unit_properties(const CgroupValues& values, bool v2) {
  std::vector<UnitProperty> properties;
  for (const auto& [file, property, since] : kNumbers) {
    if (const auto value = value_of(values, file); !value.empty())
      properties.push_back({property, to_limit(value), since});
  }
  add_cpu(values, v2, properties);
  // systemd rewrites only the default weight, and leaves the lines of single devices.
  for (auto line : split(value_of(values, "io.weight"), '\n')) {
    if (line.find(':') == std::string_view::npos)
      properties.push_back({"IOWeight", to_limit(line.substr(line.rfind(' ') + 1))});
  }
  if (value_of(values, "memory.oom.group") == "1") properties.push_back({"OOMPolicy", "kill", 253});
  return properties;
}

}  // namespace wherry
