// WASMEDGE_WASINN_PRELOAD: comma-separated entries NAME:BACKEND:DEVICE:PATH[:PATH...].
#pragma once

#include "wherry/runtime_context.h"

namespace wherry::wasmedge {

// Call it in the jail, between loading wasi_nn and instantiating it. It checks every entry, since the plugin would
// pass over a bad one. False if there are none.
bool preload_models(const RuntimeContext& context);

}  // namespace wherry::wasmedge
