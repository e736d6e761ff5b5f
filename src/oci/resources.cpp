#include "oci/resources.h"

#include "oci/spec_fields.h"

namespace wherry {
namespace {

// Clients send zero for a limit that they do not mean to set.
Resources::Number nonzero(const Json& object, const char* key) {
  const auto value = member_as<std::int64_t>(object, key);
  return value == 0 ? std::nullopt : std::optional(value);
}

std::vector<BlockDeviceValue> read_block_devices(const Json& list, const char* key) {
  std::vector<BlockDeviceValue> values;
  for (const Json& item : list) {
    values.push_back({member_as<std::int64_t>(item, "major"), member_as<std::int64_t>(item, "minor"),
                      member_as<std::uint64_t>(item, key)});
  }
  return values;
}

DeviceRule read_device_rule(const Json& json) {
  DeviceRule rule;
  read_member(json, "allow", rule.allow);
  read_member(json, "major", rule.major);
  read_member(json, "minor", rule.minor);
  const auto type = member_as<std::string>(json, "type");
  const auto access = member_as<std::string>(json, "access");
  if (!type.empty()) rule.type = type[0];
  if (!access.empty()) rule.access = access;
  if (type.size() > 1 || type.find_first_not_of("abc") != std::string::npos ||
      access.find_first_not_of("rwm") != std::string::npos) {
    fail(Code::InvalidArgument, "linux.resources.devices has the invalid rule {} {}", quote(type), quote(access));
  }
  return rule;
}

}  // namespace

Resources read_resources(const Json& json) {
  Resources result;
  list_unknown_fields(json, "linux.resources.",
                      {"memory", "cpu", "pids", "blockIO", "hugepageLimits", "unified", "devices"}, result.unsupported);

  const Json& memory = member(json, "memory");
  // The kernel no longer offers `kernel` or `useHierarchy`.
  list_unknown_fields(
      memory, "linux.resources.memory.",
      {"limit", "reservation", "swap", "kernel", "kernelTCP", "swappiness", "disableOOMKiller", "useHierarchy"},
      result.unsupported);
  result.memory_limit = nonzero(memory, "limit");
  result.memory_reservation = nonzero(memory, "reservation");
  result.memory_and_swap = nonzero(memory, "swap");
  result.memory_kernel_tcp = nonzero(memory, "kernelTCP");
  read_member(memory, "swappiness", result.swappiness);
  read_member(memory, "disableOOMKiller", result.disable_oom_killer);

  const Json& cpu = member(json, "cpu");
  list_unknown_fields(
      cpu, "linux.resources.cpu.",
      {"shares", "quota", "period", "burst", "idle", "realtimeRuntime", "realtimePeriod", "cpus", "mems"},
      result.unsupported);
  result.cpu_shares = nonzero(cpu, "shares");
  result.cpu_quota = nonzero(cpu, "quota");
  result.cpu_period = nonzero(cpu, "period");
  result.realtime_runtime = nonzero(cpu, "realtimeRuntime");
  result.realtime_period = nonzero(cpu, "realtimePeriod");
  read_member(cpu, "burst", result.cpu_burst);
  read_member(cpu, "idle", result.cpu_idle);
  read_member(cpu, "cpus", result.cpus);
  read_member(cpu, "mems", result.memory_nodes);

  // Here zero is a limit: no new task. One means the same, and unlike zero it admits the first process and suits
  // systemd.
  read_member(member(json, "pids"), "limit", result.pids);
  if (result.pids == 0) result.pids = 1;

  const Json& io = member(json, "blockIO");
  list_unknown_fields(io, "linux.resources.blockIO.",
                      {"weight", "weightDevice", "throttleReadBpsDevice", "throttleWriteBpsDevice",
                       "throttleReadIOPSDevice", "throttleWriteIOPSDevice"},
                      result.unsupported);
  result.io_weight = nonzero(io, "weight");
  result.io_device_weights = read_block_devices(member(io, "weightDevice"), "weight");
  result.read_bps = read_block_devices(member(io, "throttleReadBpsDevice"), "rate");
  result.write_bps = read_block_devices(member(io, "throttleWriteBpsDevice"), "rate");
  result.read_iops = read_block_devices(member(io, "throttleReadIOPSDevice"), "rate");
  result.write_iops = read_block_devices(member(io, "throttleWriteIOPSDevice"), "rate");

  for (const Json& pages : member(json, "hugepageLimits")) {
    result.huge_pages[member_as<std::string>(pages, "pageSize")] = member_as<std::uint64_t>(pages, "limit");
  }
  read_member(json, "unified", result.unified);
  for (const Json& rule : member(json, "devices")) result.devices.push_back(read_device_rule(rule));
  return result;
}

Resources parse_resources(std::string_view document) { return read_resources(parse_json(document, "the resources")); }

}  // namespace wherry
