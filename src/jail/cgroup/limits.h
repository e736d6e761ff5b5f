// From the spec's resources to the cgroup's files.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "jail/cgroup/cgroup.h"
#include "oci/resources.h"

namespace wherry {

struct CgroupSetting {
  std::string field;  // Under linux.resources, for messages.
  std::string file;   // Starts with its controller's name.
  std::string value;
  bool optional = false;  // A kernel without the file already behaves as asked.
};

// In the order in which the kernel accepts them for a new cgroup.
std::vector<CgroupSetting> v1_settings(const Resources& resources);
std::vector<CgroupSetting> v2_settings(const Resources& resources);

std::uint64_t cpu_weight(std::int64_t shares);

// Everything but the device rules. A limit that this kernel cannot enforce is an error.
void apply_limits(const Cgroup& cgroup, const Resources& resources);

}  // namespace wherry
