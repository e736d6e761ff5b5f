// Runs a core module with WASI preview 1.
#pragma once

#include <wasmtime/module.hh>

#include "wherry/engine.h"

namespace wherry {

Outcome run_module(wasmtime::Engine& engine, const wasmtime::Module& module, const RuntimeContext& context);

}  // namespace wherry
