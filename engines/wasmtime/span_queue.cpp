#include "span_queue.h"

#include <algorithm>
#include <charconv>
#include <utility>

#include "http_record.h"
#include "lend.h"

namespace wherry {
namespace {

using namespace std::chrono_literals;
using bridge::lend_text;

constexpr Duration kReportInterval = 1min;
constexpr Duration kLastBatchesTimeout = 2s;
constexpr std::size_t kLongestAnswer = 64 << 10;

ExportFailure transport_failure(std::string_view error) {
  const std::string_view kind = kind_of_error(error);
  if (kind == "HttpRequestDenied") return {"the options network and allowed_hosts do not allow the collector"};
  if (kind == "HttpRequestUriInvalid") return {"OTEL_EXPORTER_OTLP_ENDPOINT is not an http or https URL"};
  if (kind == "TlsCertificateError") return {"the collector's certificate is not trusted"};
  return {"no answer from the collector: " + std::string(kind), true};
}

}  // namespace

SpanQueue::SpanQueue(Collector collector, WriteLine write_line, TimeSource clock)
    : collector_(std::move(collector)), write_line_(std::move(write_line)), clock_(clock) {}

bool SpanQueue::add(SpanRecord span) {
  const std::scoped_lock lock(mutex_);
  if (queue_.size() == kMaxSpans) {
    ++overflow_;
    return false;
  }
  if (queue_.empty()) queue_due_ = clock_() + kBatchDelay;
  queue_.push_back(std::move(span));
  return queue_.size() == kBatchSize;
}

bridge::SpanPause SpanQueue::next(bridge::Sink<bridge::SpanBatch> sink) {
  const Time now = clock_();
  std::unique_lock lock(mutex_);
  const bool hurried = hurried_;
  const std::size_t overflow = std::exchange(overflow_, 0);
  const Duration wait = queue_.empty() ? kBatchDelay : queue_due_ - now;
  std::vector<SpanRecord> spans;
  if (!batch_ && (hurried || wait <= 0ms || queue_.size() >= kBatchSize)) {
    for (; !queue_.empty() && spans.size() < kBatchSize; queue_.pop_front()) spans.push_back(std::move(queue_.front()));
  }
  lock.unlock();

  if (overflow > 0) report_drop(overflow, "they come faster than the collector takes them; see OTEL_TRACES_SAMPLER");
  if (!spans.empty()) batch_ = Batch{collector_.encode(spans), spans.size()};
  if (!batch_) return {.finished = hurried, .wait = hurried ? 0 : count_of(wait)};
  if (!hurried && now < batch_->due) return {.finished = false, .wait = count_of(batch_->due - now)};

  std::vector<bridge::HeaderField> headers;
  headers.reserve(collector_.headers.size());
  for (const auto& [name, value] : collector_.headers) headers.push_back({lend_text(name), lend_text(value)});
  sink({.url = lend_text(collector_.url),
        .headers = bridge::lend(headers),
        .body = lend_text(batch_->body),
        .timeout = count_of(collector_.timeout > 0ms ? collector_.timeout : 24h),  // Zero means none.
        .longest_answer = kLongestAnswer});
  return {};
}

void SpanQueue::sent(const bridge::SpanReceipt& receipt) {
  std::optional<Batch> batch = std::exchange(batch_, std::nullopt);
  const auto failure = failure_in(receipt);
  if (!batch || !failure) return;
  const auto pause = pause_before_retry(++batch->attempts, *failure);
  if (const std::scoped_lock lock(mutex_); pause && !hurried_) {
    batch->due = clock_() + *pause;
    batch_ = std::move(batch);
    return;
  }
  report_drop(batch->spans, failure->cause);
}

Duration SpanQueue::hurry() {
  const std::scoped_lock lock(mutex_);
  hurried_ = true;
  return kLastBatchesTimeout;
}

std::optional<ExportFailure> SpanQueue::failure_in(const bridge::SpanReceipt& receipt) const {
  if (receipt.error.size > 0) return transport_failure(receipt.error);
  const std::string_view retry_after = receipt.retry_after;
  std::uint32_t seconds = 0;
  std::from_chars(retry_after.begin(), retry_after.end(), seconds);
  return collector_.failure_in({.status = receipt.status,
                                .grpc_status = receipt.grpc_status,
                                .grpc_message = receipt.grpc_message,
                                .retry_after = std::chrono::seconds(seconds)});
}

void SpanQueue::report_drop(std::size_t spans, const std::string& cause) {
  unreported_ += spans;
  if (clock_() < next_report_) return;
  next_report_ = clock_() + kReportInterval;
  write_line_("warning: dropped " + std::to_string(std::exchange(unreported_, 0)) + " spans: " + cause);
}

}  // namespace wherry
