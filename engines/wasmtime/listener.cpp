#include "listener.h"

#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include <charconv>
#include <optional>
#include <string_view>
#include <variant>

#include "wherry/error.h"
#include "wherry/system.h"

namespace wherry {
namespace {

constexpr const char* kAddressVariable = "WASMTIME_HTTP_PROXY_SOCKET_ADDR";

template <typename Number>
std::optional<Number> parse_whole(std::string_view digits) {
  Number value{};
  const auto parsed = std::from_chars(digits.begin(), digits.end(), value);
  return parsed.ec == std::errc() && parsed.ptr == digits.end() ? std::optional(value) : std::nullopt;
}

[[noreturn]] void reject(const std::string& variable, const std::string& value, const std::string& expected) {
  throw Error(Code::InvalidArgument, variable + "=\"" + value + "\" is not " + expected);
}

std::variant<sockaddr_in, sockaddr_in6> parse_address(const std::string& setting, const std::string& text) {
  const std::size_t colon = text.rfind(':');
  const std::string host = text.substr(0, colon);
  if (const auto port = parse_whole<std::uint16_t>(text.substr(colon + 1))) {
    sockaddr_in ipv4{};
    ipv4.sin_family = AF_INET;
    ipv4.sin_port = htons(*port);
    if (::inet_pton(AF_INET, host.c_str(), &ipv4.sin_addr) == 1) return ipv4;

    sockaddr_in6 ipv6{};
    ipv6.sin6_family = AF_INET6;
    ipv6.sin6_port = htons(*port);
    const bool bracketed = host.starts_with('[') && host.ends_with(']');
    if (bracketed && ::inet_pton(AF_INET6, host.substr(1, host.size() - 2).c_str(), &ipv6.sin6_addr) == 1) return ipv6;
  }
  reject(setting, text, "an IP address and a port, such as 0.0.0.0:8080 or [::]:8080");
}

int backlog_of(const RuntimeContext& context) {
  int backlog = SOMAXCONN;
  // runwasi documents the second name and reads the first.
  for (const char* variable : {"WASMTIME_HTTP_BACKLOG", "WASMTIME_HTTP_PROXY_BACKLOG"}) {
    const auto value = context.env(variable);
    if (!value) continue;
    backlog = parse_whole<int>(*value).value_or(0);
    if (backlog <= 0) reject(variable, *value, "a positive number");
  }
  return backlog;
}

in_port_t port_of(const sockaddr_in& address) { return ntohs(address.sin_port); }
in_port_t port_of(const sockaddr_in6& address) { return ntohs(address.sin6_port); }

}  // namespace

Listener listen_for_http(const RuntimeContext& context) {
  return listen_at(context, kAddressVariable, context.env(kAddressVariable).value_or("0.0.0.0:8080"),
                   backlog_of(context));
}

Listener listen_at(const RuntimeContext& context, const std::string& setting, const std::string& text, int backlog) {
  const auto checked = [&](int result) {
    if (result >= 0) return result;
    throw Error(Code::Unavailable, "listen on " + text + ": " + last_error());
  };
  const auto listen_on = [&](auto address) -> Listener {
    auto* generic = reinterpret_cast<sockaddr*>(&address);
    socklen_t size = sizeof address;
    const int fd = checked(::socket(generic->sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
    const int on = 1;
    checked(::setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on));
    checked(::setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on));  // Connections inherit it.
    // The kernel's buffers count against the limit too, and would take megabytes for each slow client.
    if (const int unsent = 64 << 10; context.limits().memory_bytes) {
      checked(::setsockopt(fd, IPPROTO_TCP, TCP_NOTSENT_LOWAT, &unsent, sizeof unsent));
    }
    checked(::bind(fd, generic, size));
    checked(::listen(fd, backlog));
    checked(::getsockname(fd, generic, &size));
    return {fd, text.substr(0, text.rfind(':') + 1) + std::to_string(port_of(address))};
  };
  return std::visit(listen_on, parse_address(setting, text));
}

}  // namespace wherry
