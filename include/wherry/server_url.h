// The URL of a server, as a container's environment gives it: [SCHEME://][USER[:PASSWORD]@]HOST[:PORT][/PATH]
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace wherry {

struct ServerUrl {
  struct Credentials {
    std::string user;
    std::string password;
  };

  std::string scheme;                      // In lower case. It may be empty.
  std::optional<Credentials> credentials;  // With their %XX escapes undone.
  std::string host;                        // A name, or an address without brackets.
  std::optional<std::uint16_t> port;
  std::string path;  // Without its first slash.
};

std::optional<ServerUrl> parse_server_url(std::string_view url);

}  // namespace wherry
