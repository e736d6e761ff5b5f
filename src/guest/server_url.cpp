#include "wherry/server_url.h"

#include <algorithm>

#include "sys/text.h"
#include "wherry/error.h"
#include "wherry/host_patterns.h"

namespace wherry {
namespace {

// Cuts `whole` short at the first `mark`, and returns what followed that.
std::string_view take_after(std::string_view& whole, char mark) {
  const std::size_t end = std::min(whole.find(mark), whole.size());
  const std::string_view rest = whole.substr(std::min(end + 1, whole.size()));
  whole = whole.substr(0, end);
  return rest;
}

}  // namespace

std::optional<ServerUrl> parse_server_url(std::string_view url) {
  ServerUrl parsed;
  if (const auto end = url.find("://"); end != std::string_view::npos) {
    const auto scheme = normal_host_name(url.substr(0, end));
    if (!scheme) return std::nullopt;
    parsed.scheme = *scheme;
    url.remove_prefix(end + 3);
  }
  // The last `@`, since people leave that sign and slashes unescaped in passwords.
  if (const auto at = url.rfind('@'); at != std::string_view::npos) {
    std::string_view user = url.substr(0, at);
    const std::string_view password = take_after(user, ':');
    parsed.credentials = {percent_decode(user), percent_decode(password)};
    url.remove_prefix(at + 1);
  }
  parsed.path = take_after(url, '/');
  try {
    const HostPattern pattern = parse_host_pattern(url);
    parsed.host = pattern.host;
    parsed.port = pattern.port;
  } catch (const Error&) {
    return std::nullopt;
  }
  if (parsed.host.find('*') != std::string::npos) return std::nullopt;
  return parsed;
}

}  // namespace wherry
