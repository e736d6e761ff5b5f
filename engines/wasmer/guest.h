// Linking a module with WASI preview 1, and calling its entry point. WASIX, with its sockets, is not offered.
#pragma once

#include "api.h"
#include "wherry/engine.h"

namespace wherry::wasmer {

Outcome run_guest(wasm_store_t* store, const wasm_module_t* module, const RuntimeContext& context);

}  // namespace wherry::wasmer
