#include "shim/tracing.h"

#include <endian.h>

#include <cstdlib>
#include <cstring>
#include <thread>

#include "rpc/messages.h"
#include "sys/process.h"
#include "wherry/log.h"

namespace wherry {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t kMaxQueuedSpans = 2048;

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
    std::thread([this] { send_until_idle(); }).detach();
    sending_ = true;
  } catch (const std::system_error&) {
    queue_.clear();
  }
}

void Tracer::send_until_idle() {
  std::unique_lock lock(mutex_);
  while (exporter_ && !queue_.empty()) {
    changed_.wait_for(lock, 500ms, [this] { return hurried_; });
    const auto batch = std::exchange(queue_, {});
    lock.unlock();
    try {
      exporter_->send(batch);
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
