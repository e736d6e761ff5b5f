#include "capacity.h"

#include <sched.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include "options.h"
#include "stack.h"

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
constexpr std::uint64_t kUsualStack = 32 * kKiB;
constexpr std::uint64_t kMostKeptResident = 4 * kMiB;
constexpr std::uint64_t kMemoryAddresses = (4 * kGiB) + (64 * kMiB);  // Wasmtime's reservation, with its guards.

std::uint32_t at_most(std::uint64_t value, std::uint32_t most) { return std::clamp<std::uint64_t>(value, 1, most); }

std::uint32_t stacks_per_instance(const Shape& shape) { return shape.outline.concurrent ? 8 : 1; }

void plan_threads(bridge::ServerSettings& server, const Limits& limits, const Machine& machine) {
  const auto cpus = static_cast<std::uint64_t>(std::ceil(limits.cpus.value_or(machine.cpus)));
  // Half of a pids limit is left for the main thread, the epoch's thread and name lookups.
  const std::uint64_t threads = limits.threads.value_or(std::numeric_limits<std::uint32_t>::max());
  server.threads = at_most(threads / 2, at_most(cpus, machine.cpus));
  server.blocking_threads = at_most(threads / 4, 32);
}

// Of what the server itself leaves, instances get five eighths. Connections, the queue and the pages that the pool
// keeps resident get one each.
void plan_memory(Capacity& capacity, std::uint64_t limit, const bridge::Resources& resources) {
  AdmissionLimits& admission = capacity.admission;
  const std::uint64_t eighth = (limit - std::min(limit / 2, kServerMemory)) / 8;
  const std::uint64_t initial = resources.memories * resources.largest_memory_pages * kWasmPage;
  const std::uint64_t smallest_instance = kRequestOverhead + initial;

  // A large initial memory is mostly untouched, so one instance may always start and has room to grow.
  const std::uint64_t budget = std::max(5 * eighth, smallest_instance + (2 * eighth));
  admission.memory = {.total = budget, .request_overhead = kRequestOverhead, .initial_instance = initial};
  admission.instances = at_most(budget / smallest_instance, admission.instances);
  admission.queue_length = std::min<std::uint64_t>(admission.queue_length, eighth / kSmallBuffer);
  capacity.server.connections = at_most(eighth / kConnectionMemory, capacity.server.connections);
  capacity.server.connection_buffer = kSmallBuffer;

  const std::uint64_t kept = eighth / admission.instances / kWasmPage * kWasmPage;
  capacity.pool.memory_keep_resident = std::min(capacity.pool.memory_keep_resident, kept);
  // A few deep calls would otherwise hold whole stacks for good, outside the budget.
  capacity.pool.resets_stacks = true;
  capacity.pool.stack_keep_resident = kUsualStack;
}

void plan_slots(bridge::Pool& pool, std::uint32_t instances, const Shape& shape) {
  const bridge::Resources& resources = shape.resources;
  pool.memories = instances * (resources.memories + 1);  // A GC heap takes a memory's slot.
  pool.tables = instances * std::max(resources.tables, 1U);
  pool.stacks = instances * stacks_per_instance(shape);
  pool.table_elements = std::max<std::uint64_t>(2 * resources.largest_table_elements, 1 << 17);
  pool.table_keep_resident = 64 * kKiB;
}

}  // namespace

Machine this_machine(bool scans_pagemap) {
  cpu_set_t cpus;
  const std::uint32_t usable = ::sched_getaffinity(0, sizeof cpus, &cpus) == 0 ? CPU_COUNT(&cpus) : CPU_SETSIZE;
  rlimit files{RLIM_INFINITY, RLIM_INFINITY};
  ::getrlimit(RLIMIT_NOFILE, &files);
  return {.cpus = usable, .descriptors = files.rlim_cur, .scans_pagemap = scans_pagemap};
}

Capacity plan_capacity(const Options& options, const Limits& limits, const Shape& shape, const Machine& machine) {
  const auto chosen = [&](const Option<std::uint32_t>& option, std::uint32_t otherwise) {
    return options.get(option) != 0 ? options.get(option) : otherwise;
  };
  const Duration idle_timeout = options.get(http::kIdleTimeout);

  Capacity capacity;
  capacity.server = {
      .threads = 1,
      .blocking_threads = 1,
      .connections = at_most(machine.descriptors / 4 * 3, kMostConnections),  // A quarter is left for guests.
      .connection_buffer = 512 * kKiB,
      // A stream that waits in the queue must not be able to take the whole connection's window.
      .http2_streams = 128,
      .http2_stream_window = 64 * kKiB,
      .http2_connection_window = 8 * kMiB,
      .afterwork = count_of(idle_timeout),
      .time_slice = count_of(Duration(5)),
  };
  capacity.admission = {
      .instances = at_most(chosen(http::kMaxConcurrency, kDefaultInstances), kMostInstances),
      .requests_per_instance = chosen(http::kRequestsPerInstance, shape.outline.concurrent ? kConcurrentReuse : 1),
      .queue_length = options.get(http::kQueueLength),
      .queue_timeout = options.get(http::kQueueTimeout),
      .idle_timeout = idle_timeout,
  };
  capacity.timeouts = {.header = options.get(http::kHeaderTimeout), .idle = idle_timeout, .linger = Duration(500)};
  // Without the scan, the pool would clear this much of every memory whether it was written or not.
  capacity.pool.memory_keep_resident = machine.scans_pagemap ? kMostKeptResident : 0;

  plan_threads(capacity.server, limits, machine);
  if (limits.memory_bytes) plan_memory(capacity, *limits.memory_bytes, shape.resources);
  plan_slots(capacity.pool, capacity.admission.instances, shape);
  return capacity;
}

std::uint32_t addressable_instances(const Options& options, const Shape& shape, std::uint32_t wanted) {
  const std::uint64_t each = (std::max(shape.resources.memories, 1U) * kMemoryAddresses) +
                             (stacks_per_instance(shape) * whole_stack_size(options));
  for (; wanted > 1; wanted = wanted * 3 / 4) {
    const std::uint64_t size = (wanted * each) + kGiB;  // Threads and the heap need addresses too.
    void* room = ::mmap(nullptr, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (room != MAP_FAILED && ::munmap(room, size) == 0) return wanted;
  }
  return 1;
}

}  // namespace wherry
