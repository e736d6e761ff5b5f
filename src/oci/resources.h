// `linux.resources` of the OCI runtime spec. Unset leaves a limit alone, and -1 lifts it.
#pragma once

#include <cstdint>
#include <map>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace wherry {

struct DeviceRule {
  bool allow = false;
  char type = 'a';
  std::int64_t major = -1;  // -1 matches any.
  std::int64_t minor = -1;
  std::string access = "rwm";

  bool operator==(const DeviceRule&) const = default;
};

struct BlockDeviceValue {
  std::int64_t major = 0;
  std::int64_t minor = 0;
  std::uint64_t value = 0;
};

struct Resources {
  using Number = std::optional<std::int64_t>;

  Number memory_limit;
  Number memory_reservation;
  Number memory_and_swap;
  Number memory_kernel_tcp;
  Number swappiness;
  bool disable_oom_killer = false;

  Number cpu_shares;
  Number cpu_quota;
  Number cpu_period;
  Number cpu_burst;
  Number cpu_idle;
  Number realtime_runtime;
  Number realtime_period;
  std::string cpus;
  std::string memory_nodes;

  Number pids;

  Number io_weight;
  std::vector<BlockDeviceValue> io_device_weights;
  std::vector<BlockDeviceValue> read_bps;
  std::vector<BlockDeviceValue> write_bps;
  std::vector<BlockDeviceValue> read_iops;
  std::vector<BlockDeviceValue> write_iops;

  std::map<std::string, std::uint64_t> huge_pages;  // Limits by page size.
  std::map<std::string, std::string> unified;
  std::vector<DeviceRule> devices;
  std::vector<std::string> unsupported;
};

Resources read_resources(const nlohmann::json& json);
Resources parse_resources(std::string_view document);

}  // namespace wherry
