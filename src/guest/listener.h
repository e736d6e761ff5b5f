// The library's own side of wherry/listener.h.
#pragma once

#include <string>
#include <vector>

#include "wherry/fd.h"
#include "wherry/listener.h"

namespace wherry {

// An unbound TCP socket that could listen at the address.
Fd socket_for(const std::string& address);

// `wherry run` makes the sockets, so that they outlast a guest that it replaces. The first guest to want one binds it.
struct KeptSocket {
  std::string address;
  int fd = -1;
};
void use_kept_sockets(std::vector<KeptSocket> sockets);

}  // namespace wherry
