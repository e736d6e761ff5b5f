// Running a module whose imports have been checked, with WASI and its plugins.
#pragma once

#include "plugins.h"
#include "wherry/engine.h"

namespace wherry::wasmedge {

Outcome run_guest(Module module, const Config& config, Plugins& plugins, const RuntimeContext& context);

}  // namespace wherry::wasmedge
