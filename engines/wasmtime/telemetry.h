// Hears of each request and outgoing call, and passes it to whichever of metrics, the access log and tracing are on.
// Safe to use from several threads.
#pragma once

#include <atomic>
#include <chrono>
#include <memory>
#include <optional>
#include <string>

#include "bridge.h"
#include "http_record.h"
#include "metrics.h"
#include "span_queue.h"
#include "wherry/otlp.h"

namespace wherry {

struct Tracing {
  Tracing(const Variables& variables, Collector collector, WriteLine write_line)
      : sampler(variables), queue(std::move(collector), std::move(write_line)) {}

  Sampler sampler;
  SpanQueue queue;
};

// A request or an outgoing call. A request's lives on after its end, for as long as its guest runs.
struct Watched {
  HttpRecord record;
  std::chrono::steady_clock::time_point start;
  std::atomic<const char*> mishap = nullptr;  // Its name.

  // These do not change after begin(), so that outgoing calls may read them.
  TraceParent trace;
  std::string parent_id;
  std::string tracestate;
};

// What is empty is off.
struct Telemetry {
  // Puts the headers that pass the trace on.
  std::unique_ptr<Watched> begin(const bridge::WatchedHead& head, bridge::Sink<bridge::HeaderField> headers) const;

  // Only a request's first mishap counts, since the others follow from it.
  void note(Watched& watched, bridge::Mishap mishap) const;

  // Says whether a batch of spans has become due.
  bool end(Watched& watched, const bridge::WatchedEnd& ending) const;

  std::unique_ptr<Metrics> metrics;
  WriteLine access_log;
  std::unique_ptr<Tracing> tracing;
};

}  // namespace wherry
