// A cgroup's counters, as containerd's io.containerd.cgroups.v1.Metrics or v2.Metrics.
#pragma once

#include "common.pb.h"
#include "jail/cgroup/cgroup.h"

namespace wherry {

pb::Any read_metrics(const Cgroup& cgroup);

}  // namespace wherry
