// Linking a loaded module with WASI and its plugins, and running it.
#pragma once

#include "plugins.h"
#include "wherry/engine.h"

namespace wherry::wasmedge {

Outcome run_guest(Module module, const Config& config, Plugins& plugins, const RuntimeContext& context);

}  // namespace wherry::wasmedge
