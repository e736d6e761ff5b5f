// Sends the shim's spans to a collector. libcurl does the transport.
#pragma once

#include <optional>
#include <vector>

#include "wherry/otlp.h"

namespace wherry {

// Makes one attempt.
std::optional<ExportFailure> send_spans(const Collector& collector, const std::vector<SpanRecord>& spans);

}  // namespace wherry
