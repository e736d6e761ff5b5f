#include "network_policy.h"

#include <arpa/inet.h>

#include <algorithm>
#include <cctype>

namespace wherry {
namespace {

using Address = NetworkPolicy::Address;

constexpr Address kIpv4Prefix{0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xff};
constexpr unsigned kIpv4PrefixBits = 96;
constexpr unsigned kAddressBits = 128;

// Past this, the addresses are forgotten and learnt again, so that a long-running server does not grow.
constexpr std::size_t kMostResolved = 1 << 14;

bool share_prefix(const Address& left, const Address& right, unsigned bits) {
  const unsigned whole = bits / 8;
  if (!std::equal(left.begin(), left.begin() + whole, right.begin())) return false;
  return bits % 8 == 0 || (left.at(whole) ^ right.at(whole)) >> (8 - (bits % 8)) == 0;
}

}  // namespace

// An IPv6 range such as ::/0 spans the mapped IPv4 addresses without meaning them.
bool NetworkPolicy::Range::contains(const Address& address) const {
  if (bits < kIpv4PrefixBits && share_prefix(address, kIpv4Prefix, kIpv4PrefixBits)) return false;
  return share_prefix(base, address, bits);
}

std::optional<NetworkPolicy::Range> NetworkPolicy::parse_range(const HostPattern& pattern) {
  const std::size_t slash = pattern.host.find('/');
  const std::string address = pattern.host.substr(0, slash);
  Range range{.base = kIpv4Prefix, .bits = kIpv4PrefixBits, .port = pattern.port};
  if (::inet_pton(AF_INET, address.c_str(), &range.base.at(kIpv4PrefixBits / 8)) != 1) {
    if (::inet_pton(AF_INET6, address.c_str(), range.base.data()) != 1) return std::nullopt;
    range.bits = 0;
  }
  range.bits += slash == std::string::npos ? kAddressBits : std::stoul(pattern.host.substr(slash + 1));
  range.bits = std::min(range.bits, kAddressBits);
  return range;
}

NetworkPolicy::NetworkPolicy(const Options& options)
    : enabled_(options.network), restricted_(!options.network || options.allowed_hosts) {
  if (!options.network || !options.allowed_hosts) return;
  for (const HostPattern& pattern : *options.allowed_hosts) {
    if (const auto range = parse_range(pattern)) {
      ranges_.push_back(*range);
    } else {
      names_.push_back(pattern);
    }
  }
}

std::vector<NetworkPolicy::Port> NetworkPolicy::ports_of(std::string_view name) const {
  if (name.ends_with('.')) name.remove_suffix(1);
  std::string lower(name);
  for (char& letter : lower) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));

  std::vector<Port> ports;
  for (const HostPattern& pattern : names_) {
    const std::string_view host = pattern.host;
    if (host.starts_with("*.") ? lower.ends_with(host.substr(1)) : lower == host) ports.push_back(pattern.port);
  }
  return ports;
}

// A query carries data out too, so other names are looked up only if their addresses could be allowed.
bool NetworkPolicy::may_resolve(std::string_view name) const { return !ranges_.empty() || !ports_of(name).empty(); }

void NetworkPolicy::resolved(std::string_view name, const Address& address) {
  const std::scoped_lock lock(mutex_);
  if (resolved_.size() >= kMostResolved) resolved_.clear();
  for (const Port& port : ports_of(name)) resolved_.emplace(address, port);
}

bool NetworkPolicy::may_connect(std::string_view name, const Address& address, std::uint16_t port) {
  const auto admits = [port](const Port& allowed) { return allowed.value_or(port) == port; };
  const auto covers = [&](const Range& range) { return range.contains(address) && admits(range.port); };
  if (std::ranges::any_of(ranges_, covers)) return true;
  if (!name.empty()) return std::ranges::any_of(ports_of(name), admits);

  const std::scoped_lock lock(mutex_);
  return resolved_.contains({address, port}) || resolved_.contains({address, std::nullopt});
}

}  // namespace wherry
