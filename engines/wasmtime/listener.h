// The HTTP server's socket, placed by the environment variables that runwasi reads.
#pragma once

#include "wherry/listener.h"

namespace wherry {

Listener listen_for_http(const RuntimeContext& context);

}  // namespace wherry
