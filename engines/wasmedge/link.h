// Finding a loaded module's plugins, and checking each import against its provider.
#pragma once

#include "plugins.h"

namespace wherry::wasmedge {

// Linking::link.
void link_module(const Module& module, Plugins& plugins, const RuntimeContext& context, Occasion occasion);

}  // namespace wherry::wasmedge
