// The time by which the server decides. Tests supply their own.
#pragma once

#include <chrono>
#include <cstdint>

namespace wherry {

using Duration = std::chrono::milliseconds;
using Time = std::chrono::time_point<std::chrono::steady_clock, Duration>;
using TimeSource = Time (*)();

inline std::uint64_t count_of(Duration duration) { return static_cast<std::uint64_t>(duration.count()); }

inline Time steady_time() { return std::chrono::floor<Duration>(std::chrono::steady_clock::now()); }

}  // namespace wherry
