// Holds finished spans, and says when a batch goes to the collector. Any thread may add spans, and one sender takes the
// batches, one at a time. No collector can hold up a request: past a bound, spans are dropped.
#pragma once

#include <deque>
#include <functional>
#include <mutex>
#include <optional>
#include <string>

#include "bridge.h"
#include "clock.h"
#include "wherry/otlp.h"

namespace wherry {

// Puts a line into the container's log, without blocking.
using WriteLine = std::function<void(const std::string& line)>;

class SpanQueue {
 public:
  static constexpr std::size_t kMaxSpans = 2048;
  static constexpr std::size_t kBatchSize = 512;
  static constexpr Duration kBatchDelay{500};

  SpanQueue(Collector collector, WriteLine write_line, TimeSource clock = steady_time);

  // Says whether a batch has just become due.
  bool add(SpanRecord span);

  // Puts the batch that is due, if there is one. The sender then calls sent().
  bridge::SpanPause next(bridge::Sink<bridge::SpanBatch> sink);
  void sent(const bridge::SpanReceipt& receipt);

  // The server is ending. All is due at once, and gets one more attempt. Returns how long that may take.
  Duration hurry();

 private:
  struct Batch {
    std::string body;
    std::size_t spans = 0;
    int attempts = 0;
    Time due{};
  };

  std::optional<ExportFailure> failure_in(const bridge::SpanReceipt& receipt) const;
  void report_drop(std::size_t spans, const std::string& cause);

  const Collector collector_;
  const WriteLine write_line_;
  const TimeSource clock_;

  std::mutex mutex_;
  std::deque<SpanRecord> queue_;
  Time queue_due_{};
  std::size_t overflow_ = 0;
  bool hurried_ = false;

  // The sender's own.
  std::optional<Batch> batch_;
  std::size_t unreported_ = 0;
  Time next_report_{};
};

}  // namespace wherry
