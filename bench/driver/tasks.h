// The driver's modes. Each takes its samples in milliseconds, and throws when a task fails or prints the wrong thing.
#pragma once

#include "plan.h"

namespace wherry::bench {

// Runs `count` tasks from Create to Delete. Samples each call, the `cycle` of all four, and the `total`.
void run_in_one_shim(const Plan& plan, Samples& samples);

// The same, with a shim's start and deletion in each cycle.
void run_in_own_shims(const Plan& plan, Samples& samples);

// Makes the other calls `count` times on a task that prints and sleeps. Leaves out those that the shim lacks.
void run_other_calls(const Plan& plan, Samples& samples);

// Asks CRI `count` times for the `stats` of a running container. Python's gRPC would add more than a shim takes.
void run_cri_stats(const Plan& plan, Samples& samples);

// A cycle with no shim and no program: the mounts, namespaces and cgroups that any container needs.
void run_bare(const Plan& plan, Samples& samples);

}  // namespace wherry::bench
