// WASI's clocks and times.
#pragma once

#include <array>
#include <cerrno>
#include <ctime>

#include "guest/wasi/memory.h"

namespace wherry::wasi {

inline constexpr u64 kNanosecondsInSecond = 1'000'000'000;

// WASI has no time before 1970.
inline u64 nanoseconds_of(const timespec& time) {
  return time.tv_sec < 0 ? 0 : (time.tv_sec * kNanosecondsInSecond) + time.tv_nsec;
}

inline timespec timespec_of(u64 nanoseconds) {
  return {static_cast<time_t>(nanoseconds / kNanosecondsInSecond),
          static_cast<long>(nanoseconds % kNanosecondsInSecond)};
}

inline clockid_t clock_of(u32 id) {
  constexpr std::array kClocks{CLOCK_REALTIME, CLOCK_MONOTONIC, CLOCK_PROCESS_CPUTIME_ID, CLOCK_THREAD_CPUTIME_ID};
  if (id >= kClocks.size()) throw Refusal{EINVAL};
  return kClocks.at(id);
}

inline u64 now(clockid_t clock) {
  timespec time{};
  ::clock_gettime(clock, &time);
  return nanoseconds_of(time);
}

}  // namespace wherry::wasi
