// The server's counts, and their text for Prometheus. Safe to use from several threads.
//
// No label holds text that a client or a guest wrote, and the number of series is bounded.
#pragma once

#include <array>
#include <atomic>
#include <chrono>
#include <cstdint>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>

#include "bridge.h"
#include "http_record.h"

namespace wherry {

const char* name_of(bridge::Mishap mishap);

// How full the server is at the time of a scrape.
struct Occupancy {
  std::uint64_t queued = 0;
  std::uint64_t running = 0;
  std::uint64_t instances = 0;
  std::uint64_t memory_used = 0;
  std::optional<std::uint64_t> memory_limit{};
};

// Durations, by method, status and error.
class DurationHistogram {
 public:
  // Further ones are counted together, as `otel_metric_overflow`.
  static constexpr std::size_t kMaxSeries = 200;

  void add(const HttpRecord& record);
  std::string render(const std::string& name, std::string_view help) const;

 private:
  struct Labels {
    std::uint16_t status = 0;
    std::string_view method;  // Empty for the overflow.
    std::string error;

    auto operator<=>(const Labels&) const = default;
    std::string render() const;
  };
  struct Series {
    std::array<std::uint64_t, 15> buckets{};  // Each counts only what the one before it does not.
    std::chrono::duration<double> sum{};
  };

  mutable std::mutex mutex_;
  std::map<Labels, Series> series_;
};

class Metrics {
 public:
  void begin(const HttpRecord& record);
  void end(const HttpRecord& record);
  void count(bridge::Mishap mishap);

  std::string render(const Occupancy& occupancy) const;

 private:
  DurationHistogram requests_;
  DurationHistogram calls_;
  std::atomic<std::uint64_t> active_requests_ = 0;
  std::atomic<std::uint64_t> active_calls_ = 0;
  std::array<std::atomic<std::uint64_t>, static_cast<std::size_t>(bridge::Mishap::HandlerError) + 1> mishaps_{};
};

}  // namespace wherry
