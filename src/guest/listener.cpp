#include "guest/listener.h"

#include <netinet/tcp.h>
#include <sys/socket.h>

#include <algorithm>

#include "options/listen_address.h"
#include "sys/fail.h"
#include "sys/files.h"
#include "wherry/system.h"

namespace wherry {
namespace {

std::vector<KeptSocket>& kept_sockets() {
  static std::vector<KeptSocket> sockets;
  return sockets;
}

Fd take_socket(const std::string& address) {
  const auto kept = std::ranges::find(kept_sockets(), address, &KeptSocket::address);
  if (kept == kept_sockets().end()) return socket_for(address);
  Fd socket(kept->fd);
  kept_sockets().erase(kept);
  return socket;
}

bool is_listening(int socket) {
  int listens = 0;
  socklen_t size = sizeof listens;
  return ::getsockopt(socket, SOL_SOCKET, SO_ACCEPTCONN, &listens, &size) == 0 && listens != 0;
}

in_port_t port_of(const sockaddr_in& address) { return ntohs(address.sin_port); }
in_port_t port_of(const sockaddr_in6& address) { return ntohs(address.sin6_port); }

ListenAddress parse_setting(const std::string& setting, const std::string& address) {
  try {
    return parse_listen_address(address);
  } catch (const Error& error) {
    fail(error.code(), "{}={}", setting, error.what());
  }
}

}  // namespace

Fd socket_for(const std::string& address) {
  const int family = std::holds_alternative<sockaddr_in>(parse_listen_address(address)) ? AF_INET : AF_INET6;
  return Fd(check(::socket(family, SOCK_STREAM | SOCK_CLOEXEC, 0), "listen on {}", address));
}

void use_kept_sockets(std::vector<KeptSocket> sockets) { kept_sockets() = std::move(sockets); }

Listener listen_at(const RuntimeContext& context, const std::string& setting, const std::string& address, int backlog) {
  const auto checked = [&](int result) {
    if (result < 0) fail(Code::Unavailable, "listen on {}: {}", address, last_error());
  };
  const auto listen_on = [&](auto local) -> Listener {
    auto* generic = reinterpret_cast<sockaddr*>(&local);
    socklen_t size = sizeof local;
    Fd socket = take_socket(address);
    set_blocking(socket.get(), false);
    const int on = 1;
    checked(::setsockopt(socket.get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on));
    checked(::setsockopt(socket.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on));  // Connections inherit it.
    // The kernel's buffers count against the limit too, and would take megabytes for each slow client.
    if (const int unsent = 64 << 10; context.limits().memory_bytes) {
      checked(::setsockopt(socket.get(), IPPROTO_TCP, TCP_NOTSENT_LOWAT, &unsent, sizeof unsent));
    }
    if (!is_listening(socket.get())) checked(::bind(socket.get(), generic, size));
    checked(::listen(socket.get(), backlog));
    checked(::getsockname(socket.get(), generic, &size));
    return {socket.release(), address.substr(0, address.rfind(':') + 1) + std::to_string(port_of(local))};
  };
  return std::visit(listen_on, parse_setting(setting, address));
}

Listener listen_for_clients(const RuntimeContext& context, const std::string& setting, const std::string& address,
                            int backlog) {
  const std::vector<std::string>& chosen = context.options().listen;
  if (std::max(chosen.size(), kept_sockets().size()) > 1)
    fail(Code::InvalidArgument, "listen names several addresses, and an HTTP handler is served at one");
  if (!chosen.empty()) return listen_at(context, "listen", chosen.front(), backlog);
  return listen_at(context, setting, kept_sockets().empty() ? address : std::string(kept_sockets().front().address),
                   backlog);
}

}  // namespace wherry
