#include "options/listen_address.h"

#include <arpa/inet.h>

#include "sys/fail.h"

namespace wherry {

ListenAddress parse_listen_address(std::string_view value) {
  const std::size_t colon = value.rfind(':');
  const std::string host(value.substr(0, colon));
  if (const auto port = parse_number<std::uint16_t>(value.substr(colon + 1))) {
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
  fail(Code::InvalidArgument, "{} is not an IP address and a port, such as 0.0.0.0:8080 or [::]:8080", quote(value));
}

std::string checked_listen_address(std::string_view value) {
  parse_listen_address(value);
  return std::string(value);
}

}  // namespace wherry
