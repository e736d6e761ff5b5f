// Timed spans of a trace. A span costs one test of a pointer unless its thread is working for a traced call.
#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "wherry/span_record.h"

namespace wherry {

// Takes finished spans, from any thread, without blocking.
using SpanSink = std::function<void(SpanRecord)>;

// What a span's children need to know. Without a sink, nothing is traced.
struct TraceContext {
  const SpanSink* sink = nullptr;
  std::string trace_id;
  std::string span_id;
};

class Span {
 public:
  // A child of `parent`, or the start of a trace when that has no ids.
  Span(std::string_view name, const TraceContext& parent);
  // A child of this thread's trace context.
  explicit Span(std::string_view name);
  Span(const Span&) = delete;
  Span& operator=(const Span&) = delete;
  ~Span();

  void set(std::string_view key, std::string_view value);
  TraceContext context() const { return {sink_, record_.trace_id, record_.span_id}; }

 private:
  const SpanSink* sink_;
  int exceptions_at_start_ = 0;
  SpanRecord record_;
};

void set_trace_context(TraceContext context);

}  // namespace wherry
