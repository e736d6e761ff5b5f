#include "network.h"

#include <netdb.h>
#include <sys/socket.h>

#include <cerrno>

#include "host_filter.h"
#include "interpose.h"

namespace wherry::wasmedge {
namespace {

struct Policy {
  bool network = true;
  std::optional<HostFilter> filter;
};

Policy& policy() {
  static Policy instance;
  return instance;
}

bool is_internet(int family) { return family == AF_INET || family == AF_INET6; }

// Linux sends a datagram to the IPv4 address of an AF_UNSPEC destination, so only Unix sockets pass unexamined.
bool refuses(const sockaddr* address) {
  if (!policy().filter || address == nullptr || address->sa_family == AF_UNIX) return false;
  return !is_internet(address->sa_family) || !policy().filter->may_reach(*address);
}

int deny() {
  errno = EACCES;
  return -1;
}

}  // namespace

void restrict_network(const Options& options) {
  policy().network = options.network;
  if (options.allowed_hosts) policy().filter.emplace(*options.allowed_hosts);
}

// The calls by which WasmEdge's WASI opens a socket or names a peer. The resolver's own sockets do not come this way.
// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)

extern "C" int socket(int family, int type, int protocol) noexcept {
  static auto* const next = original<decltype(::socket)>("socket");
  return is_internet(family) && !policy().network ? deny() : next(family, type, protocol);
}

extern "C" int connect(int fd, const sockaddr* address, socklen_t size) {
  static auto* const next = original<decltype(::connect)>("connect");
  return refuses(address) ? deny() : next(fd, address, size);
}

extern "C" ssize_t sendmsg(int fd, const msghdr* message, int flags) {
  static auto* const next = original<decltype(::sendmsg)>("sendmsg");
  return refuses(static_cast<const sockaddr*>(message->msg_name)) ? deny() : next(fd, message, flags);
}

extern "C" int getaddrinfo(const char* name, const char* service, const addrinfo* hints, addrinfo** results) {
  static auto* const next = original<decltype(::getaddrinfo)>("getaddrinfo");
  std::optional<HostFilter>& filter = policy().filter;
  if (!policy().network || (filter && name != nullptr && !filter->may_resolve(name))) return EAI_NONAME;
  const int error = next(name, service, hints, results);
  if (error != 0 || !filter || name == nullptr) return error;
  for (const addrinfo* result = *results; result != nullptr; result = result->ai_next) {
    filter->remember(name, *result->ai_addr);
  }
  return 0;
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)

}  // namespace wherry::wasmedge
