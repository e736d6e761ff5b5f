// What the server can measure of its memory, and give back. Tests supply their own.
#pragma once

#include <cstdint>
#include <optional>

#include "wherry/own_memory.h"

namespace wherry {

class MemoryGauge {
 public:
  MemoryGauge() = default;
  MemoryGauge(const MemoryGauge&) = delete;
  MemoryGauge& operator=(const MemoryGauge&) = delete;
  virtual ~MemoryGauge() = default;

  // Of the whole process: linear memories, stacks, the host's resources and buffers.
  virtual std::uint64_t resident() = 0;

  // The part of that which the pool's free slots keep for their next instances.
  virtual std::uint64_t kept() = 0;

  virtual std::optional<ContainerMemory> container() = 0;

  // A running total of the pages that the calling thread was the first to touch, in bytes. Any thread may call it.
  virtual std::uint64_t touched_by_thread() = 0;

  virtual void release_kept(std::uint64_t leave) = 0;
  virtual void trim_heap() = 0;

  // Frees the handlers' code and their pools, which the next request loads again. There must be no instance.
  virtual void unload_code() = 0;

  // Whether each thread's heap keeps a few free megabytes at its end, where no trim reaches them.
  virtual void keep_spare_heap(bool keeps) = 0;
};

}  // namespace wherry
