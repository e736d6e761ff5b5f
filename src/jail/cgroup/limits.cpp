#include "jail/cgroup/limits.h"

#include <algorithm>
#include <cmath>

#include "sys/fail.h"
#include "sys/files.h"

namespace wherry {
namespace {

using Number = Resources::Number;

struct SettingList {
  void add(const char* field, std::string file, std::string value, bool optional = false) {
    if (!value.empty()) settings.push_back({field, std::move(file), std::move(value), optional});
  }

  std::vector<CgroupSetting> settings;
};

std::string plain(Number number) { return number ? std::to_string(*number) : ""; }
std::string or_max(Number number) { return number && *number < 0 ? "max" : plain(number); }

void refuse_if(bool asked, const char* field, const char* version) {
  if (asked) fail(Code::FailedPrecondition, "linux.resources.{} does not exist under cgroup {}", field, version);
}

std::string swap_alone(const Resources& wanted) {
  if (!wanted.memory_and_swap) return wanted.memory_limit == -1 ? "max" : "";
  if (*wanted.memory_and_swap < 0) return "max";
  const std::int64_t memory = wanted.memory_limit.value_or(-1);
  if (memory < 0 || memory > *wanted.memory_and_swap) {
    fail(Code::InvalidArgument, "linux.resources.memory.swap includes memory, so it needs a memory.limit no larger");
  }
  return std::to_string(*wanted.memory_and_swap - memory);
}

// An idle cgroup has no weight, and the kernel refuses to give it one. So idleness is set first, and wins.
void add_cpu_priority(const Resources& wanted, std::string weight_file, std::string weight, SettingList& list) {
  const auto unified = wanted.unified.find("cpu.idle");
  const std::string idle =
      unified == wanted.unified.end() ? plain(wanted.cpu_idle) : std::string(trim(unified->second));
  list.add("cpu.idle", "cpu.idle", idle, idle == "0");
  if (idle != "1") list.add("cpu.shares", std::move(weight_file), std::move(weight));
}

void write_setting(const Cgroup& cgroup, const CgroupSetting& setting) {
  const auto folder = cgroup.folder(setting.file.substr(0, setting.file.find('.')));
  const std::string path = text("{}/{}", folder.value_or(""), setting.file);
  if (!folder || setting.file.find('/') != std::string::npos || ::access(path.c_str(), F_OK) != 0) {
    if (setting.optional) return;
    fail(Code::FailedPrecondition, "linux.resources.{}: this node's cgroups have no {}", setting.field, setting.file);
  }
  try {
    for (const auto line : split(setting.value, '\n')) write_control(AT_FDCWD, path, line);
  } catch (const Error& error) {
    fail(Code::InvalidArgument, "linux.resources.{}: {}", setting.field, error.what());
  }
}

}  // namespace

// The curve of runc and crun, which maps the least, the default and the most of v1 to those of v2.
std::uint64_t cpu_weight(std::int64_t shares) {
  if (shares <= 2) return 1;
  if (shares >= 262144) return 10000;
  const double power = std::log2(static_cast<double>(shares));
  return static_cast<std::uint64_t>(std::ceil(std::pow(10, ((power * power) + (125 * power)) / 612 - (7.0 / 34))));
}

std::vector<CgroupSetting> v1_settings(const Resources& resources) {
  refuse_if(!resources.unified.empty(), "unified", "v1");
  SettingList list;
  list.add("memory.limit", "memory.limit_in_bytes", plain(resources.memory_limit));
  const Number swap = resources.memory_limit == -1 ? resources.memory_and_swap.value_or(-1) : resources.memory_and_swap;
  list.add("memory.swap", "memory.memsw.limit_in_bytes", plain(swap), swap == -1);
  list.add("memory.reservation", "memory.soft_limit_in_bytes", plain(resources.memory_reservation));
  list.add("memory.kernelTCP", "memory.kmem.tcp.limit_in_bytes", plain(resources.memory_kernel_tcp));
  list.add("memory.swappiness", "memory.swappiness", resources.swappiness >= 0 ? plain(resources.swappiness) : "");
  list.add("memory.disableOOMKiller", "memory.oom_control", resources.disable_oom_killer ? "1" : "");
  add_cpu_priority(resources, "cpu.shares", plain(resources.cpu_shares), list);
  list.add("cpu.period", "cpu.cfs_period_us", plain(resources.cpu_period));
  list.add("cpu.quota", "cpu.cfs_quota_us", plain(resources.cpu_quota));
  list.add("cpu.burst", "cpu.cfs_burst_us", plain(resources.cpu_burst), resources.cpu_burst == 0);
  list.add("cpu.realtimePeriod", "cpu.rt_period_us", plain(resources.realtime_period));
  list.add("cpu.realtimeRuntime", "cpu.rt_runtime_us", plain(resources.realtime_runtime));
  list.add("cpu.cpus", "cpuset.cpus", resources.cpus);
  list.add("cpu.mems", "cpuset.mems", resources.memory_nodes);
  list.add("pids.limit", "pids.max", or_max(resources.pids));
  list.add("blockIO.weight", "blkio.bfq.weight", plain(resources.io_weight));
  for (const auto& [file, devices] : {std::pair{"bfq.weight_device", &resources.io_device_weights},
                                      std::pair{"throttle.read_bps_device", &resources.read_bps},
                                      std::pair{"throttle.write_bps_device", &resources.write_bps},
                                      std::pair{"throttle.read_iops_device", &resources.read_iops},
                                      std::pair{"throttle.write_iops_device", &resources.write_iops}}) {
    for (const auto& device : *devices) {
      list.add("blockIO", text("blkio.{}", file), text("{}:{} {}", device.major, device.minor, device.value));
    }
  }
  for (const auto& [size, limit] : resources.huge_pages) {
    list.add("hugepageLimits", text("hugetlb.{}.limit_in_bytes", size), std::to_string(limit));
    list.add("hugepageLimits", text("hugetlb.{}.rsvd.limit_in_bytes", size), std::to_string(limit), true);
  }
  return list.settings;
}

std::vector<CgroupSetting> v2_settings(const Resources& resources) {
  refuse_if(resources.realtime_runtime || resources.realtime_period, "cpu.realtimeRuntime", "v2");
  refuse_if(resources.disable_oom_killer, "memory.disableOOMKiller", "v2");
  refuse_if(resources.memory_kernel_tcp > 0, "memory.kernelTCP", "v2");
  SettingList list;
  list.add("memory.limit", "memory.max", or_max(resources.memory_limit));
  const std::string swap = swap_alone(resources);
  list.add("memory.swap", "memory.swap.max", swap, swap == "max" || swap == "0");
  list.add("memory.reservation", "memory.low", or_max(resources.memory_reservation));
  const std::string weight = resources.cpu_shares ? std::to_string(cpu_weight(*resources.cpu_shares)) : "";
  add_cpu_priority(resources, "cpu.weight", weight, list);
  if (resources.cpu_quota || resources.cpu_period) {
    list.add("cpu.quota", "cpu.max",
             text("{} {}", or_max(resources.cpu_quota.value_or(-1)), plain(resources.cpu_period)));
  }
  list.add("cpu.burst", "cpu.max.burst", plain(resources.cpu_burst), resources.cpu_burst == 0);
  list.add("cpu.cpus", "cpuset.cpus", resources.cpus);
  list.add("cpu.mems", "cpuset.mems", resources.memory_nodes);
  list.add("pids.limit", "pids.max", or_max(resources.pids));
  const auto io_weight = [](std::int64_t blkio) { return 1 + ((blkio - 10) * 9999 / 990); };
  if (resources.io_weight) list.add("blockIO.weight", "io.weight", plain(io_weight(*resources.io_weight)));
  for (const auto& device : resources.io_device_weights) {
    list.add("blockIO.weightDevice", "io.bfq.weight", text("{}:{} {}", device.major, device.minor, device.value));
  }
  for (const auto& [key, devices] :
       {std::pair{"rbps", &resources.read_bps}, std::pair{"wbps", &resources.write_bps},
        std::pair{"riops", &resources.read_iops}, std::pair{"wiops", &resources.write_iops}}) {
    for (const auto& device : *devices) {
      const std::string rate = device.value == 0 ? "max" : std::to_string(device.value);
      list.add("blockIO", "io.max", text("{}:{} {}={}", device.major, device.minor, key, rate));
    }
  }
  for (const auto& [size, limit] : resources.huge_pages) {
    list.add("hugepageLimits", text("hugetlb.{}.max", size), std::to_string(limit));
    list.add("hugepageLimits", text("hugetlb.{}.rsvd.max", size), std::to_string(limit), true);
  }
  for (const auto& [file, value] : resources.unified) {
    list.add("unified", file, value, file == "memory.swap.max" && value == "0");
  }
  return list.settings;
}

void apply_limits(const Cgroup& cgroup, const Resources& resources) {
  if (!resources.unsupported.empty()) {
    fail(Code::InvalidArgument, "Wherry cannot apply {}", join(resources.unsupported, ", "));
  }
  auto settings = cgroup.is_v2() ? v2_settings(resources) : v1_settings(resources);
  // v1 never lets memory exceed memory and swap, so the second must come first when both grow.
  if (!cgroup.is_v2() && resources.memory_limit && settings.size() > 1 && settings[1].field == "memory.swap") {
    const std::string current = cgroup.read("memory.limit_in_bytes").value_or("");
    if (resources.memory_limit == -1 || resources.memory_limit > parse_number<std::int64_t>(trim(current))) {
      std::swap(settings[0], settings[1]);
    }
  }
  for (const auto& setting : settings) write_setting(cgroup, setting);
}

}  // namespace wherry
