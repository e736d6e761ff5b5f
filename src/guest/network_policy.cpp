#include "wherry/network_policy.h"

#include <algorithm>

#include "guest/resolver.h"
#include "wherry/host_patterns.h"

namespace wherry {
namespace {

// Past this, the addresses are forgotten and learnt again, so that a long-running server does not grow.
constexpr std::size_t kMostLookedUp = 1 << 14;

}  // namespace

NetworkPolicy::NetworkPolicy(const Options& options)
    : enabled_(options.network), allowed_(options.network ? options.allowed_hosts : std::vector<HostPattern>()) {}

std::vector<NetworkPolicy::Port> NetworkPolicy::ports_allowed_for(std::string_view name) const {
  std::vector<Port> ports;
  const auto host = normal_host_name(name);
  for (const HostPattern& pattern : *allowed_) {
    if (host && covers(pattern, {*host, pattern.port})) ports.push_back(pattern.port);
  }
  return ports;
}

bool NetworkPolicy::allows_name(std::string_view name, std::uint16_t port) const {
  return std::ranges::any_of(ports_allowed_for(name), [&](Port allowed) { return allowed.value_or(port) == port; });
}

Lookup NetworkPolicy::look_up(std::string_view name) {
  if (!enabled_) return {Lookup::Status::Denied};
  // An address in text needs no query, and is judged when the guest connects to it.
  if (const auto address = parse_address(std::string(name))) return {.addresses = {*address}};
  if (!normal_host_name(name)) return {Lookup::Status::NoSuchName};
  if (!restricted()) return resolve(std::string(name));

  // A query carries data out too, so other names are looked up only if their addresses could be allowed.
  const std::vector<Port> ports = ports_allowed_for(name);
  const auto is_range = [](const HostPattern& pattern) { return pattern.range.has_value(); };
  if (ports.empty() && std::ranges::none_of(*allowed_, is_range)) return {Lookup::Status::Denied};

  Lookup found = resolve(std::string(name));
  const std::scoped_lock lock(mutex_);
  if (looked_up_.size() >= kMostLookedUp) looked_up_.clear();
  for (const IpAddress& address : found.addresses) {
    for (const Port& port : ports) looked_up_.emplace(address, port);
  }
  return found;
}

bool NetworkPolicy::may_connect(std::string_view name, const IpAddress& address, std::uint16_t port) const {
  if (!restricted()) return true;
  const HostPattern target{{}, port, AddressRange{address}};
  if (std::ranges::any_of(*allowed_, [&](const HostPattern& pattern) { return covers(pattern, target); })) return true;
  if (!name.empty()) return allows_name(name, port);
  const std::scoped_lock lock(mutex_);
  return looked_up_.contains({address, port}) || looked_up_.contains({address, std::nullopt});
}

bool NetworkPolicy::may_ask_proxy_for(std::string_view host, std::uint16_t port) const {
  if (!restricted()) return true;
  const auto address = parse_address(std::string(host));
  return address ? may_connect(host, *address, port) : allows_name(host, port);
}

}  // namespace wherry
