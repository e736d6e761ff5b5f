// The settings that the compiler and the runtime must agree on.
#pragma once

#include <wasmtime/config.hh>

#include "wherry/options.h"

namespace wherry {

wasmtime::Config make_config(const Options& options);

}  // namespace wherry
