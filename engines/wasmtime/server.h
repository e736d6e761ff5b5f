// Serves a handler over HTTP.
#pragma once

#include <functional>

#include "bridge.h"
#include "capacity.h"
#include "wherry/runtime_context.h"

namespace wherry {

// Gives the handler's new instances other code.
using CodeReplacer = std::function<void(const Blob& compiled)>;

// Listens, and serves until a signal asks for the end and the requests in flight have finished. `replace_code` is
// for the context's later code, and empty if there is none.
void serve_http(const RuntimeContext& context, const bridge::LinkedComponent* handler, const Capacity& capacity,
                CodeReplacer replace_code);

}  // namespace wherry
