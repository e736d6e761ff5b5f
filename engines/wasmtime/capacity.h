// Sizes the HTTP server for its container: threads by the CPU limit; instances, connections and the queue by memory.
#pragma once

#include <cstdint>

#include "bridge.h"
#include "compile.h"
#include "wherry/runtime_context.h"

namespace wherry {

struct Capacity {
  bridge::ServerSettings server;
  bridge::Pool pool;
};

// `scans_pagemap`: the pool can find the pages that an instance wrote.
Capacity plan_capacity(const RuntimeContext& context, const Shape& shape, bool scans_pagemap);

// How many instances, up to `wanted` and at least one, have room for their memories in this process's address space.
std::uint32_t addressable_instances(const Shape& shape, std::uint32_t wanted);

}  // namespace wherry
