// The memory that this process and its container really use, for an engine that must stay under the container's limit.
#pragma once

#include <cstdint>
#include <optional>

namespace wherry {

// Opens the kernel's files that the other functions read, for good and read-only. Call it in Engine::prepare.
void watch_own_memory();

// The bytes of this process that no file backs. It takes about a microsecond.
std::uint64_t own_memory();

struct ContainerMemory {
  std::optional<std::uint64_t> limit;  // As it is now. Unset means none.
  // What else counts against the limit and cannot be reclaimed: page tables, sockets, tmpfs files and other processes.
  std::uint64_t besides = 0;
};

// Unset if the container's cgroup is out of reach. It takes tens of microseconds.
std::optional<ContainerMemory> container_memory();

}  // namespace wherry
