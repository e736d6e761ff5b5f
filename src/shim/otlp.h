// Sends spans to a collector, as OTLP over HTTP or gRPC. libcurl does the transport and is loaded only when tracing is
// on.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "sys/span.h"

namespace wherry {

class OtlpExporter {
 public:
  // Unset when the variables name no collector or turn tracing off.
  static std::optional<OtlpExporter> from_environment(const std::string& engine, const std::string& pod);

  void send(const std::vector<SpanRecord>& spans) const;

 private:
  std::string encode(const std::vector<SpanRecord>& spans) const;

  std::string url_;
  bool grpc_ = false;
  std::vector<std::string> headers_;
  std::map<std::string, std::string> resource_;
};

}  // namespace wherry
