#include "shim/tracing.h"

#include <endian.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>

#include "rpc/messages.h"
#include "sys/logger.h"
#include "sys/process.h"
#include "sys/workers.h"

namespace wherry {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t kMaxQueuedSpans = 2048;
constexpr int kMaxAttempts = 5;
constexpr std::chrono::seconds kLongestPause{60};

// Doubles, and is spread so that a node's shims do not all come back at once.
std::chrono::milliseconds pause_after(int attempt, const ExportFailure& failure) {
  const std::chrono::milliseconds backoff((250 + ::arc4random_uniform(250)) << (attempt - 1));
  return std::max<std::chrono::milliseconds>(backoff, std::min(failure.requested_pause, kLongestPause));
}

// Empty unless it is all hexadecimal.
std::string from_hex(std::string_view hex) {
  std::string bytes;
  for (std::size_t i = 0; i + 1 < hex.size(); i += 2) {
    unsigned char byte = 0;
    if (std::from_chars(&hex[i], &hex[i] + 2, byte, 16).ptr != &hex[i] + 2) return "";
    bytes += static_cast<char>(byte);
  }
  return bytes;
}

bool is_sampled(const TraceContext& context, std::optional<bool> parent_sampled) {
  std::string sampler = environment_value("OTEL_TRACES_SAMPLER").value_or("parentbased_always_on");
  if (sampler.starts_with("parentbased_") && parent_sampled) return *parent_sampled;
  if (!sampler.ends_with("traceidratio")) return !sampler.ends_with("always_off");
  std::uint64_t draw = 0;
  if (context.trace_id.empty()) {
    ::arc4random_buf(&draw, sizeof draw);
  } else {
    std::memcpy(&draw, &context.trace_id[8], sizeof draw);
  }
  const double ratio = parse_real(environment_value("OTEL_TRACES_SAMPLER_ARG").value_or("")).value_or(1);
  return static_cast<double>(be64toh(draw)) < ratio * 0x1p64;
}

}  // namespace

TraceContext trace_context_of(const pb::Request& request, const SpanSink* sink) {
  if (sink == nullptr) return {};
  TraceContext context{sink, {}, {}};
  std::optional<bool> parent_sampled;
  const std::string header = to_map(request.metadata())["traceparent"];
  if (const auto parts = split(header, '-'); parts.size() >= 4) {
    const TraceContext parent{sink, from_hex(parts[1]), from_hex(parts[2])};
    const std::string flags = from_hex(parts[3]);
    if (parent.trace_id.size() == 16 && parent.span_id.size() == 8 && flags.size() == 1) {
      context = parent;
      parent_sampled = (flags[0] & 1) != 0;
    }
  }
  return is_sampled(context, parent_sampled) ? context : TraceContext();
}

Tracer::Tracer(const std::string& engine, const std::string& pod)
    : sink_([this](SpanRecord span) { enqueue(std::move(span)); }) {
  try {
    exporter_ = OtlpExporter::from_environment(engine, pod);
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
void Tracer::deliver(const OtlpExporter& exporter, const std::vector<SpanRecord>& batch) {
  bool is_last = false;
  for (int attempt = 1; const auto failure = exporter.send(batch); ++attempt) {
    if (!failure->is_transient || is_last || attempt == kMaxAttempts)
      fail(Code::Unavailable, "the trace collector: {}", failure->cause);
    std::unique_lock lock(mutex_);
    is_last = changed_.wait_for(lock, pause_after(attempt, *failure), [this] { return hurried_; });
  }
}

void Tracer::send_until_idle() {
  set_log_subject("");
  std::unique_lock lock(mutex_);
  while (exporter_ && !queue_.empty()) {
    changed_.wait_for(lock, 500ms, [this] { return hurried_; });
    const auto batch = std::exchange(queue_, {});
    lock.unlock();
    try {
      deliver(*exporter_, batch);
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
