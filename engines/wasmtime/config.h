// The settings that the compiler and the runtime must agree on.
#pragma once

#include <wasmtime/engine.hh>

#include "bridge.h"
#include "shape.h"
#include "wherry/engine.h"

namespace wherry {

// Whether Wasmtime fully supports Winch, its quick compiler, on this CPU.
bool has_quick_tier();

// An engine that compiles `wasm`. Of the shape it needs the outline and the tier.
wasmtime::Engine make_compiling_engine(const Options& options, const Shape& shape, Bytes wasm);

// An engine for compiled code. `pool` may be null.
wasmtime::Engine make_runtime_engine(const RuntimeContext& context, const Shape& shape, const bridge::Pool* pool);

}  // namespace wherry
