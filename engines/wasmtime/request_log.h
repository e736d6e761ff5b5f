// What the container's log says of a request.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <mutex>
#include <string>
#include <string_view>
#include <utility>

#include "bridge.h"
#include "clock.h"

namespace wherry {

// One line, whatever the guest or the client put into its parts.
std::string describe_failure(const bridge::Failure& failure);

// Safe to use from several threads.
class RequestLog {
 public:
  using Write = std::function<void(const std::string& line)>;

  // Each kind of trouble gets at most one line in this time.
  static constexpr Duration kInterval{10'000};

  explicit RequestLog(Write write, TimeSource clock = steady_time) : write_(std::move(write)), clock_(clock) {}

  void failure(const bridge::Failure* failure) { write_(describe_failure(*failure)); }

  // The method is empty if it concerns no single request.
  void trouble(bridge::Trouble trouble, std::string_view method, std::string_view path);

 private:
  struct Record {
    Time next_line = Time::min();
    std::uint64_t untold = 0;
  };

  const Write write_;
  const TimeSource clock_;

  std::mutex mutex_;
  std::map<bridge::Trouble, Record> records_;
};

}  // namespace wherry
