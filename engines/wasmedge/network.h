// Applies the options `network` and `allowed_hosts` to WasmEdge's sockets.
#pragma once

#include "wherry/options.h"

namespace wherry::wasmedge {

void restrict_network(const Options& options);

}  // namespace wherry::wasmedge
