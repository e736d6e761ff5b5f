// Listening sockets, for an engine that serves. The library's WASI gives a module those of the option `listen` by
// itself.
#pragma once

#include <string>

#include "wherry/runtime_context.h"

namespace wherry {

struct Listener {
  int fd = -1;          // Non-blocking. The caller owns it.
  std::string address;  // With the port that the kernel chose, if it was 0.
};

// `address` is an IP address and a port, and `setting` names it in errors.
Listener listen_at(const RuntimeContext& context, const std::string& setting, const std::string& address, int backlog);

// The socket that a server's clients come to: at the address of the option `listen` or of `wherry run`, or else as
// above.
Listener listen_for_clients(const RuntimeContext& context, const std::string& setting, const std::string& address,
                            int backlog);

}  // namespace wherry
