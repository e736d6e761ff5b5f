// Whether a guest links. The shim and the tool's commands all ask these two, in this order.
#pragma once

#include "wherry/linking.h"

namespace wherry {

// Before a compile. It is cheap, and refuses only what is certain.
void check_names(const Engine& engine, const RuntimeContext& context, Occasion occasion = Occasion::Container);

// Between Engine::load and Engine::run.
void link_guest(Engine& engine, const RuntimeContext& context, Occasion occasion = Occasion::Container);

}  // namespace wherry
