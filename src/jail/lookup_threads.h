// The threads that carry out name lookups in a LookupRoot. One always waits, since only a thread in that root can start
// another there. More come when lookups overlap, so that a slow one holds up no other, and go when they are idle.
#pragma once

#include <condition_variable>
#include <cstdint>
#include <deque>
#include <functional>
#include <future>
#include <mutex>

#include "wherry/runtime_context.h"

namespace wherry {

// The lookups' share of the container's pids limit.
std::uint64_t most_lookup_threads(const Limits& limits);

class LookupThreads {
 public:
  explicit LookupThreads(std::uint64_t most) : most_(most) {}

  // Makes the calling thread the first of them. It returns if another has taken its place; the last one stays for ever,
  // so the object must too.
  void serve();

  // Returns once one of the threads has run `lookup`.
  void run(const std::function<void()>& lookup);

 private:
  void add_thread();

  const std::uint64_t most_;
  std::mutex mutex_;
  std::condition_variable added_;
  std::deque<std::packaged_task<void()>> waiting_;
  std::uint64_t threads_ = 1;
  std::uint64_t busy_ = 0;
};

}  // namespace wherry
