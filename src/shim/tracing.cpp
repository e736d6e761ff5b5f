#include "shim/tracing.h"

#include "rpc/messages.h"
#include "sys/logger.h"
#include "sys/process.h"
#include "sys/workers.h"

namespace wherry {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t kMaxQueuedSpans = 2048;

std::optional<std::string> own_variable(const std::string& name) { return environment_value(name.c_str()); }

}  // namespace

TraceContext trace_context_of(const pb::Request& request, const SpanSink* sink) {
  if (sink == nullptr) return {};
  const auto parent = parse_traceparent(to_map(request.metadata())["traceparent"]);
  if (!Sampler(own_variable).keeps(parent)) return {};
  return parent ? TraceContext{sink, parent->trace_id, parent->span_id} : TraceContext{sink, {}, {}};
}

Tracer::Tracer(const std::string& program, const std::string& pod)
    : sink_([this](SpanRecord span) { enqueue(std::move(span)); }) {
  try {
    collector_ = Collector::named_by(own_variable, program);
    if (collector_ && !pod.empty()) collector_->resource["pod.sandbox.id"] = pod;
  } catch (const Error& error) {
    log(LogLevel::Warn, text("tracing is off: {}", error.what()));
  }
}

void Tracer::enqueue(SpanRecord span) {
  const std::scoped_lock lock(mutex_);
  if (queue_.size() < kMaxQueuedSpans) queue_.push_back(std::move(span));
  if (sending_) return;
  try {
    run_on_worker([this] { send_until_idle(); });
    sending_ = true;
  } catch (const std::system_error&) {
    queue_.clear();
  }
}

// A shim that is ending cuts the pause short, and makes one last attempt.
void Tracer::deliver(const Collector& collector, const std::vector<SpanRecord>& batch) {
  bool is_last = false;
  for (int attempt = 1; const auto failure = send_spans(collector, batch); ++attempt) {
    const auto pause = pause_before_retry(attempt, *failure);
    if (!pause || is_last) fail(Code::Unavailable, "the trace collector: {}", failure->cause);
    std::unique_lock lock(mutex_);
    is_last = changed_.wait_for(lock, *pause, [this] { return hurried_; });
  }
}

void Tracer::send_until_idle() {
  set_log_subject("");
  std::unique_lock lock(mutex_);
  while (collector_ && !queue_.empty()) {
    changed_.wait_for(lock, 500ms, [this] { return hurried_; });
    const auto batch = std::exchange(queue_, {});
    lock.unlock();
    try {
      deliver(*collector_, batch);
    } catch (const std::exception& error) {
      log(LogLevel::Warn, text("dropped {} spans: {}", batch.size(), error.what()));
    }
    lock.lock();
  }
  sending_ = false;
  changed_.notify_all();
}

void Tracer::flush() {
  std::unique_lock lock(mutex_);
  hurried_ = true;
  changed_.notify_all();
  changed_.wait_for(lock, 1s, [this] { return !sending_; });
}

}  // namespace wherry
