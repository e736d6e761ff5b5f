// Shares the container's memory among instances, so that overload waits instead of meeting the OOM killer.
//
// An instance is charged for the size of its memories, which is at least what they occupy. It reserves what recent
// instances reached, so most never have to wait in the middle of a request. Each request is charged apart for its
// buffers, which a slow client holds for longer than the instance lives. The caller does the locking.
#pragma once

#include <cstdint>
#include <optional>

namespace wherry {

struct MemoryLimits {
  std::optional<std::uint64_t> total;  // More than one request's overhead.
  std::uint64_t request_overhead = 0;
  std::uint64_t initial_instance = 0;
};

class MemoryBudget {
 public:
  // One instance's part.
  struct Share {
    std::uint64_t reserved = 0;
    std::uint64_t used = 0;
  };

  enum class Growth : std::uint8_t { Granted, NoRoomNow, TooLarge };

  explicit MemoryBudget(const MemoryLimits& limits);

  bool reserve_request() { return reserve(overhead_); }
  std::optional<Share> reserve_request_and_instance();
  Growth grow(Share& share, std::uint64_t bytes);

  void release_request() { reserved_ -= overhead_; }
  void release(const Share& share);

 private:
  bool reserve(std::uint64_t bytes);

  std::uint64_t total_;
  std::uint64_t overhead_;
  std::uint64_t estimate_;  // The largest recent instance. It fades as smaller ones finish.
  std::uint64_t reserved_ = 0;
};

}  // namespace wherry
