// How long a compile job may go on, and how long one that failed is left alone.
#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>

#include "compile/queue.h"

namespace wherry {

class Patience {
 public:
  using Duration = std::chrono::nanoseconds;

  // Longer than kubelet's longest back-off.
  static constexpr std::chrono::minutes kUnwantedTime{10};

  // A background compile gets little of a busy node, so its time counts for that much less.
  static constexpr int kBackgroundSlowness = 10;

  void pass(Duration time, Demand demand, bool is_compiling) {
    unwanted_ = demand == Demand::None ? unwanted_ + time : Duration();
    if (is_compiling) spent_ += demand == Demand::Waited ? time : time / kBackgroundSlowness;
  }

  bool is_forsaken() const { return unwanted_ >= kUnwantedTime; }
  bool has_outlasted(std::chrono::milliseconds timeout) const {
    return std::chrono::duration_cast<std::chrono::milliseconds>(spent_) >= timeout;
  }

 private:
  Duration unwanted_{};
  Duration spent_{};
};

inline constexpr std::chrono::milliseconds kLongestBackOff = std::chrono::hours(6);

// It starts at what the attempt took, so that a module that always fails never keeps a compiler busy.
inline std::chrono::milliseconds back_off(std::uint32_t setbacks, std::chrono::milliseconds took) {
  constexpr std::chrono::milliseconds kLeast = std::chrono::seconds(10);
  return std::min(std::max(took, kLeast) * (1 << std::min(setbacks - 1, 16U)), kLongestBackOff);
}

}  // namespace wherry
