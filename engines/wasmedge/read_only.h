// WasmEdge's own read-only preopens let a guest create and delete files in subfolders. This closes that gap.
#pragma once

#include <cstddef>

#include "api.h"

namespace wherry::wasmedge {

// Call it before linking `wasi`, which has `preopens` folders open.
void enforce_read_only(Instance* wasi, WasmEdge_ExecutorContext* executor, std::size_t preopens);

}  // namespace wherry::wasmedge
