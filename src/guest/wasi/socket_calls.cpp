// WASI's four socket calls, and the rest of Berkeley sockets as WasmEdge defines them. A guest has no other way to make
// a socket or to name a peer, so the network policy cannot be passed by.
#include <sys/socket.h>
#include <sys/stat.h>

#include "guest/wasi/call.h"
#include "guest/wasi/socket_address.h"

namespace wherry::wasi {
namespace {

int socket_of(Call& call, u32 fd) { return call.descriptors.socket(fd).fd; }

Errno keep(Call& call, int fd, std::uint16_t flags, Slot<u32> result) {
  if (fd < 0) return errno;
  result.set(call.descriptors.add(
      {.fd = fd, .owner = Fd(fd), .type = S_IFSOCK, .flags = flags, .can_read = true, .can_write = true}));
  return 0;
}

SocketAddress allowed_peer(Call& call, u32 address_at, u32 port) {
  const SocketAddress peer = SocketAddress::from_guest(call.memory, address_at, port);
  if (!call.network.may_connect({}, peer.address(), peer.port())) throw Refusal{EACCES};
  return peer;
}

// A Unix socket's path would be outside the preopens' reach, so there are none.
Errno sock_open(Call& call, u32 family, u32 type, u32 result_at) {
  const Slot<u32> result = call.memory.slot<u32>(result_at);
  if (family != kInet4 && family != kInet6) return EAFNOSUPPORT;
  if (type != kDatagram && type != kStream) return EINVAL;
  if (!call.network.enabled()) return EACCES;
  const int kind = type == kStream ? SOCK_STREAM : SOCK_DGRAM;
  return keep(call, ::socket(family == kInet4 ? AF_INET : AF_INET6, kind | SOCK_CLOEXEC, 0), 0, result);
}

Errno sock_bind(Call& call, u32 fd, u32 address_at, u32 port) {
  SocketAddress local = SocketAddress::from_guest(call.memory, address_at, port);
  return errno_of(::bind(socket_of(call, fd), local.get(), local.size()));
}

Errno sock_listen(Call& call, u32 fd, u32 backlog) {
  return errno_of(::listen(socket_of(call, fd), static_cast<int>(backlog)));
}

Errno sock_connect(Call& call, u32 fd, u32 address_at, u32 port) {
  SocketAddress peer = allowed_peer(call, address_at, port);
  return errno_of(TEMP_FAILURE_RETRY(::connect(socket_of(call, fd), peer.get(), peer.size())));
}

Errno sock_accept(Call& call, u32 fd, u32 flags, u32 result_at) {
  const int listener = socket_of(call, fd);
  const Slot<u32> result = call.memory.slot<u32>(result_at);
  if ((flags & ~kNonBlocking) != 0) return EINVAL;
  const int kind = SOCK_CLOEXEC | (flags != 0 ? SOCK_NONBLOCK : 0);
  return keep(call, TEMP_FAILURE_RETRY(::accept4(listener, nullptr, nullptr, kind)), flags, result);
}

Errno sock_accept_blocking(Call& call, u32 fd, u32 result_at) { return sock_accept(call, fd, 0, result_at); }

Errno sock_shutdown(Call& call, u32 fd, u32 directions) {
  constexpr std::array kDirections{SHUT_RD, SHUT_WR, SHUT_RDWR};
  const int socket = socket_of(call, fd);
  if (directions == 0 || directions > kDirections.size()) return EINVAL;
  return errno_of(::shutdown(socket, kDirections.at(directions - 1)));
}

msghdr message_of(std::span<iovec> pieces, SocketAddress* peer) {
  msghdr message{};
  message.msg_iov = pieces.data();
  message.msg_iovlen = pieces.size();
  message.msg_name = peer != nullptr ? peer->get() : nullptr;
  message.msg_namelen = peer != nullptr ? SocketAddress::kRoom : 0;
  return message;
}

Errno send(Call& call, u32 fd, u32 pieces_at, u32 count, SocketAddress* peer, u32 result_at) {
  const int socket = socket_of(call, fd);
  const Slot<u32> result = call.memory.slot<u32>(result_at);
  const msghdr message = message_of(call.memory.pieces(pieces_at, count), peer);
  const ssize_t sent = TEMP_FAILURE_RETRY(::sendmsg(socket, &message, MSG_NOSIGNAL));
  if (sent < 0) return errno;
  result.set(sent);
  return 0;
}

Errno sock_send(Call& call, u32 fd, u32 pieces_at, u32 count, u32 /*flags*/, u32 result_at) {
  return send(call, fd, pieces_at, count, nullptr, result_at);
}

Errno sock_send_to(Call& call, u32 fd, u32 pieces_at, u32 count, u32 address_at, u32 port, u32 /*flags*/,
                   u32 result_at) {
  SocketAddress peer = allowed_peer(call, address_at, port);
  return send(call, fd, pieces_at, count, &peer, result_at);
}

Errno receive(Call& call, u32 fd, u32 pieces_at, u32 count, u32 flags, SocketAddress* peer, u32 size_at, u32 flags_at) {
  const int socket = socket_of(call, fd);
  const Slot<u32> size = call.memory.slot<u32>(size_at);
  const Slot<std::uint16_t> was_truncated = call.memory.slot<std::uint16_t>(flags_at);
  msghdr message = message_of(call.memory.pieces(pieces_at, count), peer);
  const int how = ((flags & 1U) != 0 ? MSG_PEEK : 0) | ((flags & 2U) != 0 ? MSG_WAITALL : 0);
  const ssize_t received = TEMP_FAILURE_RETRY(::recvmsg(socket, &message, how));
  if (received < 0) return errno;
  size.set(received);
  was_truncated.set((message.msg_flags & MSG_TRUNC) != 0 ? 1 : 0);
  return 0;
}

Errno sock_recv(Call& call, u32 fd, u32 pieces_at, u32 count, u32 flags, u32 size_at, u32 flags_at) {
  return receive(call, fd, pieces_at, count, flags, nullptr, size_at, flags_at);
}

Errno sock_recv_from(Call& call, u32 fd, u32 pieces_at, u32 count, u32 address_at, u32 flags, u32 size_at,
                     u32 flags_at) {
  SocketAddress peer;
  const Errno error = receive(call, fd, pieces_at, count, flags, &peer, size_at, flags_at);
  if (error == 0) peer.to_guest(call.memory, address_at);
  return error;
}

Errno sock_recv_from_port(Call& call, u32 fd, u32 pieces_at, u32 count, u32 address_at, u32 flags, u32 port_at,
                          u32 size_at, u32 flags_at) {
  SocketAddress peer;
  if (const Errno error = receive(call, fd, pieces_at, count, flags, &peer, size_at, flags_at)) return error;
  peer.to_guest(call.memory, address_at);
  call.memory.slot<std::uint16_t>(port_at).set(peer.port());
  return 0;
}

// `Ask` is getsockname or getpeername. The first form of the call gives the IP version apart.
template <auto Ask>
Errno name_of(Call& call, u32 fd, u32 address_at, std::optional<u32> version_at, u32 port_at) {
  SocketAddress name;
  socklen_t size = SocketAddress::kRoom;
  if (Ask(socket_of(call, fd), name.get(), &size) != 0) return errno;
  name.to_guest(call.memory, address_at);
  if (version_at) call.memory.slot<u32>(*version_at).set(name.is_ipv6() ? 6 : 4);
  call.memory.slot<u32>(port_at).set(name.port());
  return 0;
}

template <auto Ask>
Errno name_and_version(Call& call, u32 fd, u32 address_at, u32 version_at, u32 port_at) {
  return name_of<Ask>(call, fd, address_at, version_at, port_at);
}

template <auto Ask>
Errno name_with_family(Call& call, u32 fd, u32 address_at, u32 port_at) {
  return name_of<Ask>(call, fd, address_at, std::nullopt, port_at);
}

int option_of(u32 level, u32 name) {
  constexpr std::array kOptions{SO_REUSEADDR, SO_TYPE,     SO_ERROR,     SO_DONTROUTE,  SO_BROADCAST,
                                SO_SNDBUF,    SO_RCVBUF,   SO_KEEPALIVE, SO_OOBINLINE,  SO_LINGER,
                                SO_RCVLOWAT,  SO_RCVTIMEO, SO_SNDTIMEO,  SO_ACCEPTCONN, SO_BINDTODEVICE};
  if (level != 0 || name >= kOptions.size()) throw Refusal{EINVAL};
  return kOptions.at(name);
}

Errno sock_setsockopt(Call& call, u32 fd, u32 level, u32 name, u32 value_at, u32 size) {
  const std::uint8_t* value = call.memory.bytes(value_at, size).data();
  return errno_of(::setsockopt(socket_of(call, fd), SOL_SOCKET, option_of(level, name), value, size));
}

Errno sock_getsockopt(Call& call, u32 fd, u32 level, u32 name, u32 value_at, u32 size_at) {
  const int option = option_of(level, name);
  socklen_t size = call.memory.slot<u32>(size_at).get();
  std::uint8_t* value = call.memory.bytes(value_at, size).data();
  if (::getsockopt(socket_of(call, fd), SOL_SOCKET, option, value, &size) != 0) return errno;
  call.memory.slot<u32>(size_at).set(size);
  const Slot<int> number(value);
  if (size == sizeof(int) && option == SO_ERROR) number.set(for_guest(number.get()));
  if (size == sizeof(int) && option == SO_TYPE) number.set(number.get() == SOCK_STREAM ? kStream : kDatagram);
  return 0;
}

constexpr std::array kRows{
    row<sock_accept>("sock_accept"),
    row<sock_recv>("sock_recv"),
    row<sock_send>("sock_send"),
    row<sock_shutdown>("sock_shutdown"),
    row<sock_open>("sock_open"),
    row<sock_bind>("sock_bind"),
    row<sock_listen>("sock_listen"),
    row<sock_connect>("sock_connect"),
    row<sock_accept_blocking>("sock_accept"),
    row<sock_send_to>("sock_send_to"),
    row<sock_recv_from>("sock_recv_from"),
    row<sock_recv_from_port>("sock_recv_from"),
    row<name_and_version<::getsockname>>("sock_getlocaladdr"),
    row<name_with_family<::getsockname>>("sock_getlocaladdr"),
    row<name_and_version<::getpeername>>("sock_getpeeraddr"),
    row<name_with_family<::getpeername>>("sock_getpeeraddr"),
    row<sock_setsockopt>("sock_setsockopt"),
    row<sock_getsockopt>("sock_getsockopt"),
};

}  // namespace

std::span<const Row> socket_calls() { return kRows; }

}  // namespace wherry::wasi
