// Sizes the HTTP server for its container: threads by the CPU limit; instances, connections and the queue by memory.
#pragma once

#include <cstdint>
#include <vector>

#include "admission.h"
#include "bridge.h"
#include "connection_clock.h"
#include "shape.h"
#include "wherry/runtime_context.h"

namespace wherry {

// What the process has, apart from its container's limits.
struct Machine {
  std::uint32_t cpus = 1;
  std::uint64_t descriptors = 0;
  bool scans_pagemap = false;  // The pool can find the pages that an instance wrote.
};

Machine this_machine(bool scans_pagemap);

struct Capacity {
  bridge::ServerSettings server{};
  AdmissionLimits admission;
  ConnectionTimeouts timeouts;
  std::size_t read_ahead = 0;  // For all connections together.
  bridge::Pool pool{};
  bool has_spare_thread = true;  // Otherwise the pids limit leaves none for work that blocks.
};

// `handlers` has a shape for each. `chains` says that some may call others within the server.
Capacity plan_capacity(const Options& options, const Limits& limits, const std::vector<Shape>& handlers,
                       const Machine& machine, bool chains = false);

// A slot that fits this has room for an instance of any of them.
Shape largest_of(const std::vector<Shape>& handlers);

// How many instances, up to `wanted` and at least one, have room in this process's address space.
std::uint32_t addressable_instances(const Options& options, const Shape& shape, std::uint32_t wanted);

}  // namespace wherry
