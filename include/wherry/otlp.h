// OpenTelemetry traces, apart from their transport: what the OTEL_* variables ask for, W3C's `traceparent`, and the
// messages of OTLP. The shim sends its spans by libcurl. An engine, which cannot load that in the jail, brings a
// client.
#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "wherry/span_record.h"

namespace wherry {

// An environment variable's value, by its name. An empty one counts as unset.
using Variables = std::function<std::optional<std::string>(const std::string& name)>;

struct TraceParent {
  std::string trace_id;
  std::string span_id;
  bool sampled = false;
};

// Unset if the header is not valid.
std::optional<TraceParent> parse_traceparent(std::string_view header);
std::string format_traceparent(const TraceParent& parent);

// An id as tracing tools show it.
std::string id_in_hex(std::string_view id);

class Sampler {
 public:
  explicit Sampler(const Variables& variables);

  // Whether to record a child of `parent`, or else the start of a trace.
  bool keeps(const std::optional<TraceParent>& parent) const;

 private:
  bool follows_parent_ = true;
  double ratio_ = 1;
};

struct ExportFailure {
  std::string cause;
  bool is_transient = false;                // OTLP lets the same spans be sent again.
  std::chrono::seconds requested_pause{0};  // Before that, by the collector.
};

// How long to wait after a failed attempt, counted from 1. Unset if the spans are to be dropped.
std::optional<std::chrono::milliseconds> pause_before_retry(int attempt, const ExportFailure& failure);

// The parts of a collector's response that matter. gRPC's come as headers or as trailers.
struct CollectorAnswer {
  long status = 0;
  std::string_view grpc_status{};
  std::string_view grpc_message{};
  std::chrono::seconds retry_after{0};
};

// Where spans go, as the body of a POST.
struct Collector {
  // Unset when the variables name no collector or turn tracing off. Throws if one has a bad value.
  static std::optional<Collector> named_by(const Variables& variables, const std::string& default_service);

  std::string encode(const std::vector<SpanRecord>& spans) const;
  std::optional<ExportFailure> failure_in(const CollectorAnswer& answer) const;

  std::string url;
  bool grpc = false;  // It needs HTTP/2.
  std::vector<std::pair<std::string, std::string>> headers;
  std::chrono::milliseconds timeout{};
  std::map<std::string, std::string> resource;

  // The paths of PEM files.
  std::optional<std::string> authority;
  std::optional<std::string> client_certificate;
  std::optional<std::string> client_key;
};

}  // namespace wherry
