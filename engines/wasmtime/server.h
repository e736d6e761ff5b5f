// Serves a handler over HTTP.
#pragma once

#include "bridge.h"
#include "capacity.h"
#include "wherry/runtime_context.h"

namespace wherry {

// Listens, and serves until a signal asks for the end and the requests in flight have finished.
void serve_http(const RuntimeContext& context, const bridge::LinkedComponent* handler, const Capacity& capacity);

}  // namespace wherry
