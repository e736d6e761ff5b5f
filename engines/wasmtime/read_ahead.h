// The memory in which all connections together may hold body that no guest has asked for yet. Safe to use from several
// threads.
//
// A client's end is queued behind the last byte that it sent. So the only way to see it leave is to take those bytes.
#pragma once

#include <atomic>
#include <cstddef>
#include <functional>
#include <utility>

namespace wherry {

class ReadAhead {
 public:
  // More than Linux buffers for a client that has closed, by default. One that goes on beyond this is still there.
  static constexpr std::size_t kMostForOne = 8 << 20;

  ReadAhead(std::size_t bytes, std::function<bool()> has_spare_memory)
      : left_(bytes), has_spare_memory_(std::move(has_spare_memory)) {}

  // Changes what one connection holds. Only an increase can be refused.
  bool resize(std::size_t from, std::size_t to) {
    if (to <= from) {
      left_ += from - to;
      return true;
    }
    std::size_t left = left_;
    if (to > kMostForOne || left < to - from || !has_spare_memory_()) return false;
    return left_.compare_exchange_strong(left, left - (to - from));
  }

 private:
  std::atomic<std::size_t> left_;
  const std::function<bool()> has_spare_memory_;
};

}  // namespace wherry
