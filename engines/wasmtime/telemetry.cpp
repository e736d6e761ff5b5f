#include "telemetry.h"

#include <bit>

#include "access_log.h"
#include "http_span.h"
#include "lend.h"

namespace wherry {
namespace {

using bridge::lend_text;

// These bound the memory of queued spans, and keep a line below the 16 KiB at which containerd splits it.
constexpr std::size_t kLongestMethod = 32;
constexpr std::size_t kLongestPath = 1024;
constexpr std::size_t kLongestField = 256;
constexpr std::size_t kLongestTracestate = 512;

void copy_details(const bridge::WatchedHead& head, HttpRecord& record) {
  const std::string_view authority = head.authority;
  record.number = head.number;
  record.client = std::bit_cast<IpAddress>(head.client);
  record.scheme = std::string_view(head.scheme).substr(0, kLongestField);
  record.authority = authority.substr(authority.rfind('@') + 1, kLongestField);  // What comes before is a password.
  record.path = std::string_view(head.path).substr(0, kLongestPath);
  record.user_agent = std::string_view(head.user_agent).substr(0, kLongestField);
  record.version = head.version;
  record.start = std::chrono::system_clock::now();
}

// The guest sees its request's span as the parent, so that spans of its own go beneath it. A call that carries no
// traceparent goes there too.
void join_trace(const Sampler& sampler, const bridge::WatchedHead& head, Watched& watched,
                bridge::Sink<bridge::HeaderField> headers) {
  std::optional<TraceParent> parent = parse_traceparent(head.traceparent);
  const auto* request = head.outgoing ? static_cast<const Watched*>(head.parent) : nullptr;
  if (parent && head.tracestate.size <= kLongestTracestate) watched.tracestate = head.tracestate;
  if (!parent && request != nullptr) {
    parent = request->trace;
    if (!request->tracestate.empty()) headers({lend_text("tracestate"), lend_text(request->tracestate)});
  }
  // A request and its calls are kept or left out together.
  const bool is_beneath_request = request != nullptr && parent->span_id == request->trace.span_id;
  watched.trace = {.trace_id = parent ? parent->trace_id : new_trace_id(),
                   .span_id = new_span_id(),
                   .sampled = is_beneath_request ? request->trace.sampled : sampler.keeps(parent)};
  if (parent) watched.parent_id = parent->span_id;
  headers({lend_text("traceparent"), lend_text(format_traceparent(watched.trace))});
}

std::string_view error_of(const Watched& watched, const bridge::WatchedEnd& ending) {
  if (const char* mishap = watched.mishap) return mishap;
  if (ending.error.size > 0) return watched.record.outgoing ? kind_of_error(ending.error) : "broken_body";
  return ending.status == 0 ? "cancelled" : "";
}

}  // namespace

std::unique_ptr<Watched> Telemetry::begin(const bridge::WatchedHead& head,
                                          bridge::Sink<bridge::HeaderField> headers) const {
  auto watched = std::make_unique<Watched>();
  watched->start = std::chrono::steady_clock::now();
  watched->record.outgoing = head.outgoing;
  watched->record.method = std::string_view(head.method).substr(0, kLongestMethod);
  if (metrics) metrics->begin(watched->record);
  if (access_log || tracing) copy_details(head, watched->record);
  if (tracing) join_trace(tracing->sampler, head, *watched, headers);
  return watched;
}

void Telemetry::note(Watched& watched, bridge::Mishap mishap) const {
  const char* none = nullptr;
  if (watched.mishap.compare_exchange_strong(none, name_of(mishap)) && metrics) metrics->count(mishap);
}

bool Telemetry::end(Watched& watched, const bridge::WatchedEnd& ending) const {
  HttpRecord& record = watched.record;
  record.duration = std::chrono::steady_clock::now() - watched.start;
  record.status = ending.status;
  record.body_bytes = ending.body_bytes;
  record.error = error_of(watched, ending);
  if (metrics) metrics->end(record);
  if (access_log && !record.outgoing) access_log(access_log_line(record, watched.trace.trace_id));
  return tracing && watched.trace.sampled && tracing->queue.add(span_of(record, watched.trace, watched.parent_id));
}

}  // namespace wherry
