// Linking a loaded module and calling its entry point.
#pragma once

#include "host_plugins.h"
#include "loader.h"
#include "plugins.h"
#include "wherry/engine.h"

namespace wherry::wasmedge {

// The modules that it imports from, without the built-in ones.
Names plugin_imports(const Module& module);

Outcome run_guest(const Program& program, Plugins& plugins, const RuntimeContext& context);

}  // namespace wherry::wasmedge
