// OpenTelemetry traces, set up by the standard OTEL_* variables. Spans leave on a worker thread, so
// no collector can delay or fail a call.
#pragma once

#include <condition_variable>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "shim/otlp.h"
#include "sys/span.h"
#include "ttrpc.pb.h"

namespace wherry {

// Joins the caller's trace. Nothing is traced without a sink, or when the caller chose not to sample.
TraceContext trace_context_of(const pb::Request& request, const SpanSink* sink);

class Tracer {
 public:
  Tracer(const std::string& program, const std::string& pod);

  // Null when tracing is off.
  const SpanSink* sink() const { return collector_ ? &sink_ : nullptr; }

  // Waits a moment for spans that have not left yet.
  void flush();

 private:
  void enqueue(SpanRecord span);
  void send_until_idle();
  void deliver(const Collector& collector, const std::vector<SpanRecord>& batch);

  std::optional<Collector> collector_;
  SpanSink sink_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::vector<SpanRecord> queue_;
  bool sending_ = false;
  bool hurried_ = false;
};

}  // namespace wherry
