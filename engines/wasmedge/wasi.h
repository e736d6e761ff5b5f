// The modules that every guest may import from without a plugin.
#pragma once

#include <string_view>
#include <vector>

#include "api.h"
#include "wherry/runtime_context.h"

namespace wherry::wasmedge {

bool is_built_in(std::string_view import);

// Opens the preopens, so it belongs in the jail.
Instance* make_wasi(const RuntimeContext& context, WasmEdge_ExecutorContext* executor);

Instance* make_logging();

}  // namespace wherry::wasmedge
