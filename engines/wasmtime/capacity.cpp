#include "capacity.h"

#include <sched.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include "options.h"

namespace wherry {
namespace {

constexpr std::uint64_t kKiB = 1 << 10;
constexpr std::uint64_t kMiB = 1 << 20;
constexpr std::uint64_t kGiB = 1 << 30;
constexpr std::uint64_t kWasmPage = 64 * kKiB;

constexpr std::uint32_t kDefaultInstances = 512;
constexpr std::uint32_t kMostInstances = 1 << 14;
constexpr std::uint32_t kMostConnections = 1 << 16;
constexpr std::uint32_t kConcurrentReuse = 128;  // As in `wasmtime serve`.

constexpr std::uint64_t kServerMemory = 8 * kMiB;
constexpr std::uint64_t kRequestOverhead = 1536 * kKiB;  // A body's buffer, a stack and the store.
constexpr std::uint64_t kConnectionMemory = 32 * kKiB;
constexpr std::uint64_t kSmallBuffer = 64 * kKiB;
constexpr std::uint64_t kMostKeptResident = 4 * kMiB;
constexpr std::uint64_t kMemoryAddresses = (4 * kGiB) + (64 * kMiB);  // Wasmtime's reservation, with its guards.

std::uint32_t at_most(std::uint64_t value, std::uint32_t most) { return std::clamp<std::uint64_t>(value, 1, most); }

std::uint32_t usable_cpus(const Limits& limits) {
  cpu_set_t cpus;
  const std::uint32_t present = ::sched_getaffinity(0, sizeof cpus, &cpus) == 0 ? CPU_COUNT(&cpus) : CPU_SETSIZE;
  return at_most(static_cast<std::uint64_t>(std::ceil(limits.cpus.value_or(present))), present);
}

void plan_threads(bridge::ServerSettings& server, const Limits& limits) {
  // Half of a pids limit is left for the main thread, the epoch's thread and name lookups.
  const std::uint64_t threads = limits.threads.value_or(std::numeric_limits<std::uint32_t>::max());
  server.threads = at_most(threads / 2, usable_cpus(limits));
  server.blocking_threads = at_most(threads / 4, 32);
}

// A quarter of the descriptors is left for guests.
std::uint32_t connections_by_descriptors() {
  rlimit files{};
  return ::getrlimit(RLIMIT_NOFILE, &files) == 0 ? at_most(files.rlim_cur / 4 * 3, kMostConnections) : kMostConnections;
}

// Of what the server itself leaves, instances get five eighths. Connections, the queue and the pages that the pool
// keeps resident get one each.
void plan_memory(Capacity& capacity, std::uint64_t limit) {
  bridge::ServerSettings& server = capacity.server;
  const std::uint64_t eighth = (limit - std::min(limit / 2, kServerMemory)) / 8;
  const std::uint64_t smallest_instance = server.request_overhead + server.instance_initial_memory;

  // A large initial memory is mostly untouched, so one instance may always start and has room to grow.
  server.memory_budget = std::max(5 * eighth, smallest_instance + (2 * eighth));
  server.instances = at_most(server.memory_budget / smallest_instance, server.instances);
  server.connections = at_most(eighth / kConnectionMemory, server.connections);
  server.queue_length = std::min<std::uint64_t>(server.queue_length, eighth / kSmallBuffer);
  server.connection_buffer = kSmallBuffer;

  const std::uint64_t kept = eighth / server.instances / kWasmPage * kWasmPage;
  capacity.pool.memory_keep_resident = std::min(capacity.pool.memory_keep_resident, kept);
}

}  // namespace

Capacity plan_capacity(const RuntimeContext& context, const Shape& shape, bool scans_pagemap) {
  const Options& options = context.options();
  const bridge::Resources& resources = shape.resources;
  const auto chosen = [](std::uint32_t option, std::uint32_t otherwise) { return option != 0 ? option : otherwise; };
  const auto milliseconds = [](std::chrono::milliseconds time) { return static_cast<std::uint64_t>(time.count()); };

  Capacity capacity;
  capacity.server = {
      .connections = connections_by_descriptors(),
      .instances = at_most(chosen(options.get(http::kMaxConcurrency), kDefaultInstances), kMostInstances),
      .requests_per_instance =
          chosen(options.get(http::kRequestsPerInstance), shape.outline.concurrent ? kConcurrentReuse : 1),
      .queue_length = options.get(http::kQueueLength),
      .connection_buffer = 512 * kKiB,
      .request_overhead = kRequestOverhead,
      .instance_initial_memory = resources.memories * resources.largest_memory_pages * kWasmPage,
      .queue_timeout_ms = milliseconds(options.get(http::kQueueTimeout)),
      .header_timeout_ms = milliseconds(options.get(http::kHeaderTimeout)),
      .idle_timeout_ms = milliseconds(options.get(http::kIdleTimeout)),
      .linger_ms = 500,
      .time_slice_ms = 5,
  };
  // Without the scan, the pool would clear this much of every memory whether it was written or not.
  capacity.pool.memory_keep_resident = scans_pagemap ? kMostKeptResident : 0;
  plan_threads(capacity.server, context.limits());
  if (const auto limit = context.limits().memory_bytes) plan_memory(capacity, *limit);

  const std::uint32_t instances = capacity.server.instances;
  capacity.pool.memories = instances * (resources.memories + 1);  // A GC heap takes a memory's slot.
  capacity.pool.tables = instances * std::max(resources.tables, 1U);
  capacity.pool.stacks = instances * (shape.outline.concurrent ? 8 : 1);
  capacity.pool.table_elements = std::max<std::uint64_t>(2 * resources.largest_table_elements, 1 << 17);
  capacity.pool.table_keep_resident = 64 * kKiB;
  return capacity;
}

std::uint32_t addressable_instances(const Shape& shape, std::uint32_t wanted) {
  const std::uint64_t each = std::max(shape.resources.memories, 1U) * kMemoryAddresses;
  for (; wanted > 1; wanted = wanted * 3 / 4) {
    const std::uint64_t size = (wanted * each) + kGiB;  // Threads and the heap need addresses too.
    void* room = ::mmap(nullptr, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (room != MAP_FAILED && ::munmap(room, size) == 0) return wanted;
  }
  return 1;
}

}  // namespace wherry
