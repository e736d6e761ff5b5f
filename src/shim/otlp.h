// Sends spans to a collector, as OTLP over HTTP or gRPC. libcurl does the transport and is loaded only when tracing is
// on.
#pragma once

#include <chrono>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "sys/span.h"

namespace wherry {

struct ExportFailure {
  std::string cause;
  bool is_transient = false;                // OTLP lets the same spans be sent again.
  std::chrono::seconds requested_pause{0};  // Before that, by the collector.
};

class OtlpExporter {
 public:
  // Unset when the variables name no collector or turn tracing off.
  static std::optional<OtlpExporter> from_environment(const std::string& engine, const std::string& pod);

  // Makes one attempt.
  std::optional<ExportFailure> send(const std::vector<SpanRecord>& spans) const;

 private:
  std::string encode(const std::vector<SpanRecord>& spans) const;

  std::string url_;
  bool grpc_ = false;
  std::vector<std::string> headers_;
  std::map<std::string, std::string> resource_;
};

}  // namespace wherry
