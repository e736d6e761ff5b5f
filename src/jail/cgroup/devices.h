// Which devices a container may open: a list under cgroup v1, a BPF program under v2.
#pragma once

#include <vector>

#include "jail/cgroup/cgroup.h"
#include "oci/spec.h"

namespace wherry {

// The nodes that every container has.
std::vector<DeviceSpec> default_devices();

// The spec's rules between a denial of everything and the default devices. The last rule that matches wins.
std::vector<DeviceRule> complete_device_rules(const std::vector<DeviceRule>& requested);

void restrict_devices(const Cgroup& cgroup, const std::vector<DeviceRule>& requested);

}  // namespace wherry
