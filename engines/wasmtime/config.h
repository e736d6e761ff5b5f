// The settings that the compiler and the runtime must agree on.
#pragma once

#include <wasmtime/engine.hh>

#include "bridge.h"
#include "shape.h"
#include "wherry/options.h"

namespace wherry {

// A module has the empty outline.
wasmtime::Config make_config(const Options& options, Outline outline);

// An engine for compiled code. `pool` may be null.
wasmtime::Engine make_runtime_engine(const Options& options, Outline outline, const bridge::Pool* pool);

}  // namespace wherry
