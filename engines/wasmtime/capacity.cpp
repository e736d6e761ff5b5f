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
constexpr std::uint32_t kMostStacks = 8;
constexpr std::uint32_t kFewStacks = 256;
constexpr std::uint32_t kMappings = 60'000;  // Of the 65,530 that Linux allows a process by default.

constexpr std::uint64_t kServerMemory = 8 * kMiB;
constexpr std::uint64_t kSmallestRequest = 512 * kKiB;
constexpr std::uint64_t kConnectionMemory = 32 * kKiB;
constexpr std::uint64_t kSmallBuffer = 64 * kKiB;
constexpr std::uint64_t kUsualStack = 32 * kKiB;
constexpr std::uint64_t kMostKeptResident = 4 * kMiB;
constexpr std::uint64_t kMemoryAddresses = (4 * kGiB) + (64 * kMiB);  // Wasmtime's reservation, with its guards.

std::uint32_t at_most(std::uint64_t value, std::uint32_t most) { return std::clamp<std::uint64_t>(value, 1, most); }

// A guest of WASI 0.3 needs one for each of its tasks that is blocked in a call. Few instances have many at once.
std::uint32_t usual_stacks(const Shape& shape) {
  return shape.outline.concurrent ? at_most(2 * std::max(shape.resources.memories, 1U), kMostStacks) : 1;
}

std::uint32_t most_stacks(const Shape& shape) { return shape.outline.concurrent ? kMostStacks : 1; }

// A memory is up to four mappings and a stack two, and so is the host's share of an instance.
std::uint32_t mappable_instances(const Shape& shape) {
  return at_most(kMappings / ((4 * shape.resources.memories) + (2 * usual_stacks(shape)) + 2), kMostInstances);
}

// The main thread serves if there would be only one other to do it. One thread ends epochs, and one may serve metrics.
void plan_threads(Capacity& capacity, const Limits& limits, const Machine& machine, bool has_metrics) {
  bridge::ServerSettings& server = capacity.server;
  const auto cpus = static_cast<std::uint64_t>(std::ceil(limits.cpus.value_or(machine.cpus)));
  const std::uint64_t threads = limits.threads.value_or(std::numeric_limits<std::uint32_t>::max());
  const std::uint64_t fixed = has_metrics ? 3 : 2;
  capacity.has_spare_thread = threads > fixed;
  server.blocking_threads = at_most(threads / 4, 32);
  const std::uint64_t others = fixed + server.blocking_threads;
  server.threads = at_most(std::min(threads / 2, threads - std::min(threads, others)), at_most(cpus, machine.cpus));
}

// Admission goes by what is measured. These only bound what it cannot shed, and the pool's size.
void plan_memory(Capacity& capacity, std::uint64_t limit) {
  AdmissionLimits& admission = capacity.admission;
  const std::uint64_t eighth = (limit - std::min(limit / 2, kServerMemory)) / 8;
  admission.instances = at_most(limit / kSmallestRequest, admission.instances);
  admission.queue_length = std::min<std::uint64_t>(admission.queue_length, eighth / kSmallBuffer);
  // A probe must be able to connect while every place is taken.
  const std::uint64_t places = admission.instances + admission.queue_length;
  capacity.server.connections =
      at_most(std::max(eighth / kConnectionMemory, places + (places / 4) + kProbePlaces), capacity.server.connections);
  capacity.server.connection_buffer = kSmallBuffer;
  capacity.read_ahead = std::min<std::uint64_t>(capacity.read_ahead, limit / 16);

  // A few deep calls would otherwise hold whole stacks for good.
  capacity.pool.resets_stacks = true;
  capacity.pool.stack_keep_resident = kUsualStack;
}

void plan_slots(bridge::Pool& pool, std::uint32_t instances, const Shape& shape) {
  const bridge::Resources& resources = shape.resources;
  pool.memories = instances * (resources.memories + 1);  // A GC heap takes a memory's slot.
  pool.tables = instances * std::max(resources.tables, 1U);
  pool.stacks = std::max(instances * usual_stacks(shape), std::min(instances * most_stacks(shape), kFewStacks));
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

Shape largest_of(const std::vector<Shape>& handlers) {
  Shape largest;
  bridge::Resources& most = largest.resources;
  for (const Shape& each : handlers) {
    largest.outline.concurrent |= each.outline.concurrent;
    if (each.tier == Tier::Quick) largest.tier = Tier::Quick;  // Its stacks are the larger.
    most = {.memories = std::max(most.memories, each.resources.memories),
            .tables = std::max(most.tables, each.resources.tables),
            .largest_memory_pages = std::max(most.largest_memory_pages, each.resources.largest_memory_pages),
            .largest_table_elements = std::max(most.largest_table_elements, each.resources.largest_table_elements)};
  }
  return largest;
}

Capacity plan_capacity(const Options& options, const Limits& limits, const std::vector<Shape>& handlers,
                       const Machine& machine, bool chains) {
  const Shape shape = largest_of(handlers);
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
      .http2_cancels = 256,
      .http2_stream_window = 64 * kKiB,
      .http2_connection_window = 8 * kMiB,
      .request_timeout = count_of(options.get(http::kRequestTimeout)),
      .drain_timeout = count_of(options.get(http::kDrainTimeout)),
      .discard_timeout = count_of(std::chrono::seconds(30)),
      .discard_pause = count_of(std::chrono::seconds(5)),
      .afterwork = count_of(idle_timeout),
      .time_slice = count_of(kUsualSlice),
      .deepest_chain = chains ? kDeepestChain : 0,
  };
  capacity.admission = {
      .instances = at_most(chosen(http::kMaxConcurrency, kDefaultInstances), mappable_instances(shape)),
      .requests_per_instance = {},
      .queue_length = options.get(http::kQueueLength),
      .queue_timeout = options.get(http::kQueueTimeout),
      .idle_timeout = idle_timeout,
      .deepest_chain = capacity.server.deepest_chain,
  };
  for (const Shape& each : handlers) {
    capacity.admission.requests_per_instance.push_back(
        chosen(http::kRequestsPerInstance, each.outline.concurrent ? kConcurrentReuse : 1));
  }
  capacity.timeouts = {.header = options.get(http::kHeaderTimeout), .idle = idle_timeout, .linger = Duration(500)};
  capacity.read_ahead = 64 * kMiB;
  // Without the scan, the pool would clear this much of every memory whether it was written or not.
  capacity.pool.memory_keep_resident = machine.scans_pagemap ? kMostKeptResident : 0;

  plan_threads(capacity, limits, machine, !options.get(http::kMetricsAddress).empty());
  capacity.admission.memory = {
      .total = limits.memory_bytes,
      .initial_memory = shape.resources.largest_memory_pages * kWasmPage,
      .threads = capacity.server.threads,
  };
  if (limits.memory_bytes) plan_memory(capacity, *limits.memory_bytes);
  plan_slots(capacity.pool, capacity.admission.most_instances(), shape);
  return capacity;
}

std::uint32_t addressable_instances(const Options& options, const Shape& shape, std::uint32_t wanted) {
  const std::uint64_t each =
      (std::max(shape.resources.memories, 1U) * kMemoryAddresses) + (most_stacks(shape) * whole_stack_size(options));
  for (; wanted > 1; wanted = wanted * 3 / 4) {
    const std::uint64_t size = (wanted * each) + kGiB;  // Threads and the heap need addresses too.
    void* room = ::mmap(nullptr, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (room != MAP_FAILED && ::munmap(room, size) == 0) return wanted;
  }
  return 1;
}

}  // namespace wherry
