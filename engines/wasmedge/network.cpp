#include "network.h"

#include <netdb.h>
#include <sys/socket.h>

#include <cerrno>
#include <cstring>

#include "interpose.h"
#include "wherry/network_policy.h"

namespace wherry::wasmedge {
namespace {

// Null while everything is allowed.
NetworkPolicy* policy = nullptr;

bool is_internet(int family) { return family == AF_INET || family == AF_INET6; }

std::pair<NetworkPolicy::Address, std::uint16_t> endpoint_of(const sockaddr* address) {
  if (address->sa_family == AF_INET6) {
    const auto* v6 = reinterpret_cast<const sockaddr_in6*>(address);
    return {std::to_array(v6->sin6_addr.s6_addr), ntohs(v6->sin6_port)};
  }
  const auto* v4 = reinterpret_cast<const sockaddr_in*>(address);
  NetworkPolicy::Address mapped{0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xff};
  std::memcpy(&mapped[12], &v4->sin_addr, sizeof v4->sin_addr);
  return {mapped, ntohs(v4->sin_port)};
}

// Linux sends a datagram to the IPv4 address of an AF_UNSPEC destination, so only Unix sockets pass unexamined.
bool refuses(const sockaddr* address) {
  if (policy == nullptr || address == nullptr || address->sa_family == AF_UNIX) return false;
  if (!is_internet(address->sa_family)) return true;
  const auto [host, port] = endpoint_of(address);
  return !policy->may_connect({}, host, port);
}

int deny() {
  errno = EACCES;
  return -1;
}

}  // namespace

void restrict_network(const Options& options) {
  static NetworkPolicy made(options);  // A process has one guest.
  if (made.restricted()) policy = &made;
}

// The calls by which WasmEdge's WASI opens a socket or names a peer. The resolver's own sockets do not come this way.
// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)

extern "C" int socket(int family, int type, int protocol) noexcept {
  static auto* const next = original<decltype(::socket)>("socket");
  return is_internet(family) && policy != nullptr && !policy->enabled() ? deny() : next(family, type, protocol);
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
  if (policy == nullptr || name == nullptr) return next(name, service, hints, results);
  // An address in text needs no query, and connect() decides on it.
  addrinfo numeric = hints == nullptr ? addrinfo{} : *hints;
  numeric.ai_flags |= AI_NUMERICHOST;
  if (!policy->may_resolve(name)) return next(name, service, &numeric, results);
  const int error = next(name, service, hints, results);
  if (error != 0) return error;
  for (const addrinfo* result = *results; result != nullptr; result = result->ai_next) {
    policy->resolved(name, endpoint_of(result->ai_addr).first);
  }
  return 0;
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)

}  // namespace wherry::wasmedge
