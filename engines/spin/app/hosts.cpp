#include "hosts.h"

#include <algorithm>

namespace wherry::spin {
namespace {

// `HOST` or `HOST:PORT`, from an entry that may also have a scheme and a final slash.
std::string authority_of(const Field& entry) {
  std::string_view rest = entry.text();
  const std::string_view usual_port = rest.starts_with("https://") ? ":443" : ":80";
  if (rest.starts_with("http://") || rest.starts_with("https://")) rest.remove_prefix(rest.find("//") + 2);
  if (rest.ends_with('/')) rest.remove_suffix(1);
  if (rest.ends_with(usual_port)) rest.remove_suffix(usual_port.size());
  if (rest.empty() || rest.find_first_of("/?#@ ") != std::string_view::npos) entry.refuse("must be HOST or HOST:PORT");
  std::string authority(rest);
  std::ranges::transform(authority, authority.begin(), [](unsigned char c) { return std::tolower(c); });
  return authority;
}

}  // namespace

std::vector<std::string> outbound_hosts_for(const Field& http_hosts) {
  if (std::ranges::count(http_hosts.texts(), "insecure:allow-all") > 0) {
    return {"http://*:*", "https://*:*", "http://self"};
  }
  std::vector<std::string> hosts;
  for (const Field& entry : http_hosts.items()) {
    const std::string authority = authority_of(entry);
    hosts.push_back("http://" + authority);
    if (authority != "self") hosts.push_back("https://" + authority);
  }
  return hosts;
}

std::optional<std::string> chained_component(std::string_view outbound_host) {
  const std::size_t scheme_end = outbound_host.find("://");
  if (scheme_end == std::string_view::npos) return std::nullopt;
  std::string_view host = outbound_host.substr(scheme_end + 3);
  host = host.substr(0, host.find_first_of(":/"));
  const std::string_view id = host.substr(0, host.find_first_of(".{"));
  return host.substr(id.size()) == ".spin.internal" ? std::optional(std::string(id)) : std::nullopt;
}

}  // namespace wherry::spin
