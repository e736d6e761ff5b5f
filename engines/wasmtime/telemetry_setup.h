// Turns on the metrics, the access log and the spans that a container asks for.
#pragma once

#include "admission.h"
#include "span_queue.h"
#include "wherry/runtime_context.h"

namespace wherry {

// Call it once, before serving. `admission` must live until the process ends.
void start_telemetry(const RuntimeContext& context, Admission& admission, const WriteLine& write_line);

}  // namespace wherry
