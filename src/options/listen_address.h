// An IP address and a port to listen at, as users write it.
#pragma once

#include <netinet/in.h>

#include <string>
#include <string_view>
#include <variant>

namespace wherry {

using ListenAddress = std::variant<sockaddr_in, sockaddr_in6>;

// Throws an Error that says what it expects.
ListenAddress parse_listen_address(std::string_view value);

// The same text, if it parses.
std::string checked_listen_address(std::string_view value);

}  // namespace wherry
