// The span of a request or an outgoing call, by OpenTelemetry's conventions for HTTP.
#pragma once

#include <string>

#include "http_record.h"
#include "wherry/otlp.h"

namespace wherry {

// `self` has the span's own ids. `parent_id` is empty at the start of a trace.
SpanRecord span_of(const HttpRecord& record, const TraceParent& self, const std::string& parent_id);

}  // namespace wherry
