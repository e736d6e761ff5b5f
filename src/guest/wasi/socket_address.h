// Addresses as WasmEdge's socket calls pass them: a Buffer of 4 bytes, of 16, or of 128 that start with the family.
#pragma once

#include <netinet/in.h>

#include "guest/wasi/memory.h"
#include "wherry/options.h"

namespace wherry::wasi {

// WasmEdge's numbers.
inline constexpr std::uint8_t kInet4 = 1;
inline constexpr std::uint8_t kInet6 = 2;
inline constexpr std::uint8_t kDatagram = 1;
inline constexpr std::uint8_t kStream = 2;

class SocketAddress {
 public:
  // Room for the kernel to write one.
  SocketAddress() = default;
  SocketAddress(const IpAddress& address, std::uint16_t port, bool as_ipv6);

  static SocketAddress from_guest(const Memory& memory, u32 buffer_at, u32 port);

  // Writes nothing if the guest has too little room.
  void to_guest(const Memory& memory, u32 buffer_at) const;

  bool is_ipv6() const { return storage_.any.sa_family == AF_INET6; }
  IpAddress address() const;
  std::uint16_t port() const { return ntohs(is_ipv6() ? storage_.v6.sin6_port : storage_.v4.sin_port); }

  sockaddr* get() { return &storage_.any; }
  socklen_t size() const { return is_ipv6() ? sizeof storage_.v6 : sizeof storage_.v4; }
  static constexpr socklen_t kRoom = sizeof(sockaddr_in6);

 private:
  union {
    sockaddr_in6 v6;
    sockaddr_in v4;
    sockaddr any;
  } storage_{};
};

}  // namespace wherry::wasi
