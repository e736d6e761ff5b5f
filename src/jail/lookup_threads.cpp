#include "jail/lookup_threads.h"

#include <algorithm>
#include <system_error>
#include <thread>

namespace wherry {
namespace {

constexpr std::uint64_t kMostThreads = 32;
constexpr std::chrono::seconds kLinger{1};

}  // namespace

std::uint64_t most_lookup_threads(const Limits& limits) {
  return limits.threads ? std::clamp<std::uint64_t>(*limits.threads / 8, 1, kMostThreads) : kMostThreads;
}

void LookupThreads::serve() {
  std::unique_lock lock(mutex_);
  const auto has_work = [this] { return !waiting_.empty(); };
  const auto has_idle_peer = [this] { return threads_ - busy_ > 1; };
  for (;;) {
    if (!has_idle_peer()) {
      added_.wait(lock, has_work);
    } else if (!added_.wait_for(lock, kLinger, has_work)) {
      if (has_idle_peer()) break;
      continue;
    }
    std::packaged_task<void()> lookup = std::move(waiting_.front());
    waiting_.pop_front();
    // While this thread is busy, it could not start one for the next lookup.
    if (++busy_ == threads_ && threads_ < most_) add_thread();
    lock.unlock();
    lookup();
    lock.lock();
    --busy_;
  }
  --threads_;
}

void LookupThreads::add_thread() {
  try {
    std::thread(&LookupThreads::serve, this).detach();
    ++threads_;
  } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch): at the pids limit, lookups take turns.
  }
}

void LookupThreads::run(const std::function<void()>& lookup) {
  std::unique_lock lock(mutex_);
  std::future<void> done = waiting_.emplace_back(lookup).get_future();
  lock.unlock();
  added_.notify_one();
  done.get();
}

}  // namespace wherry
