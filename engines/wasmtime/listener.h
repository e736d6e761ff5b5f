// The HTTP server's socket, placed by the environment variables that runwasi reads.
#pragma once

#include <string>

#include "wherry/runtime_context.h"

namespace wherry {

struct Listener {
  int fd = -1;          // Non-blocking. The caller owns it.
  std::string address;  // With the port that the kernel chose, if it was 0.
};

Listener listen_for_http(const RuntimeContext& context);

// `text` is an IP address and a port, and `setting` names it in errors.
Listener listen_at(const RuntimeContext& context, const std::string& setting, const std::string& text, int backlog);

}  // namespace wherry
