#include "process_memory.h"

#include <malloc.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include "errors.h"
#include "wherry/system.h"

namespace wherry {

// Bodies come and go by the megabyte. By default glibc would give each one's pages back, and fault them in again.
ProcessMemory::ProcessMemory(const bridge::Pool& pool, std::function<void()> unload_code)
    : slots_(pool.memories), unload_code_(std::move(unload_code)) {
  ::mallopt(M_MMAP_THRESHOLD, 2 << 20);
  keep_spare_heap(true);
}

std::optional<ContainerMemory> ProcessMemory::container() {
  const std::optional<ContainerMemory> memory = container_memory();
  // With huge pages one touch would cost 2 MiB, and would be counted as one page.
  if (memory && memory->limit && !has_small_pages_) has_small_pages_ = ::prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0) == 0;
  return memory;
}

std::uint64_t ProcessMemory::touched_by_thread() {
  rusage usage{};
  ::getrusage(RUSAGE_THREAD, &usage);
  // NOLINTNEXTLINE(cppcoreguidelines-pro-type-union-access): glibc wraps each field in a union.
  return static_cast<std::uint64_t>(usage.ru_minflt + usage.ru_majflt) * static_cast<std::uint64_t>(::getpagesize());
}

void ProcessMemory::release_kept(std::uint64_t leave) {
  if (!can_release_) return;
  // It borrows slots, and some must stay free for the requests that have been admitted.
  if (wasmtime_error_t* error = bridge::wherry_release_kept_memory(leave, slots_ - (slots_ / 8))) {
    can_release_ = false;
    tell_user("warning: cannot give the instance pool's pages back: " + wasmtime::Error(error).message());
  }
}

void ProcessMemory::trim_heap() { ::malloc_trim(0); }

void ProcessMemory::keep_spare_heap(bool keeps) { ::mallopt(M_TRIM_THRESHOLD, keeps ? 4 << 20 : 128 << 10); }

}  // namespace wherry
