#include "sys/workers.h"

#include <chrono>
#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>
#include <utility>

namespace wherry {
namespace {

constexpr std::chrono::milliseconds kLinger{100};

class Workers {
 public:
  void add(std::function<void()> job) {
    std::unique_lock lock(mutex_);
    if (jobs_.size() >= idle_) std::thread(&Workers::work, this).detach();
    jobs_.push_back(std::move(job));
    lock.unlock();
    added_.notify_one();
  }

 private:
  void work() {
    while (const auto job = next()) job();
  }

  // Empty when none has come in time.
  std::function<void()> next() {
    std::unique_lock lock(mutex_);
    ++idle_;
    added_.wait_for(lock, kLinger, [this] { return !jobs_.empty(); });
    --idle_;
    if (jobs_.empty()) return {};
    auto job = std::move(jobs_.front());
    jobs_.pop_front();
    return job;
  }

  std::mutex mutex_;
  std::condition_variable added_;
  std::deque<std::function<void()>> jobs_;
  std::size_t idle_ = 0;
};

}  // namespace

void run_on_worker(std::function<void()> job) {
  // Never destroyed, since its threads may outlast main.
  static Workers& workers = *new Workers;
  workers.add(std::move(job));
}

}  // namespace wherry
