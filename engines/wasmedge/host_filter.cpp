#include "host_filter.h"

#include <arpa/inet.h>

#include <algorithm>
#include <cctype>
#include <cstring>
#include <tuple>

namespace wherry::wasmedge {
namespace {

using Address = std::array<std::uint8_t, 16>;
constexpr unsigned kAddressBits = 128;
constexpr unsigned kMappedPrefixBits = 96;

Address mapped(in_addr v4) {
  Address address{0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xff};
  std::memcpy(&address[12], &v4, sizeof v4);
  return address;
}

std::optional<Address> parse_address(const std::string& text) {
  if (in_addr v4{}; ::inet_pton(AF_INET, text.c_str(), &v4) == 1) return mapped(v4);
  if (Address v6{}; ::inet_pton(AF_INET6, text.c_str(), v6.data()) == 1) return v6;
  return std::nullopt;
}

std::pair<Address, std::uint16_t> endpoint_of(const sockaddr& address) {
  if (address.sa_family == AF_INET) {
    const auto& v4 = reinterpret_cast<const sockaddr_in&>(address);
    return {mapped(v4.sin_addr), ntohs(v4.sin_port)};
  }
  const auto& v6 = reinterpret_cast<const sockaddr_in6&>(address);
  return {std::to_array(v6.sin6_addr.s6_addr), ntohs(v6.sin6_port)};
}

bool matches(const HostPattern& pattern, std::string name) {
  std::transform(name.begin(), name.end(), name.begin(), [](unsigned char c) { return std::tolower(c); });
  if (name.ends_with('.')) name.pop_back();
  return pattern.host.starts_with("*.") ? name.ends_with(pattern.host.substr(1)) : name == pattern.host;
}

}  // namespace

bool HostFilter::Range::operator<(const Range& other) const {
  return std::tie(start, prefix_bits, port) < std::tie(other.start, other.prefix_bits, other.port);
}

bool HostFilter::Range::contains(const Address& address) const {
  for (unsigned bit = 0; bit < prefix_bits; ++bit) {
    if (((start.at(bit / 8) ^ address.at(bit / 8)) & (0x80U >> (bit % 8))) != 0) return false;
  }
  // An IPv6 range such as ::/0 does not take in IPv4.
  return prefix_bits >= kMappedPrefixBits || !Range{mapped({}), kMappedPrefixBits, {}}.contains(address);
}

HostFilter::HostFilter(const std::vector<HostPattern>& patterns) {
  for (const HostPattern& pattern : patterns) {
    const std::size_t slash = pattern.host.find('/');
    const std::optional<Address> start = parse_address(pattern.host.substr(0, slash));
    if (!start) {
      names_.push_back(pattern);
      continue;
    }
    unsigned bits = kAddressBits;
    if (slash != std::string::npos) {
      bits = static_cast<unsigned>(std::stoul(pattern.host.substr(slash + 1)));
      if (pattern.host.find(':') == std::string::npos) bits += kMappedPrefixBits;
    }
    ranges_.insert({*start, bits, pattern.port});
  }
}

bool HostFilter::may_resolve(const std::string& name) const {
  return parse_address(name) ||
         std::any_of(names_.begin(), names_.end(), [&](const HostPattern& pattern) { return matches(pattern, name); });
}

void HostFilter::remember(const std::string& name, const sockaddr& address) {
  const std::scoped_lock lock(mutex_);
  for (const HostPattern& pattern : names_) {
    if (matches(pattern, name)) ranges_.insert({endpoint_of(address).first, kAddressBits, pattern.port});
  }
}

bool HostFilter::may_reach(const sockaddr& address) const {
  const auto endpoint = endpoint_of(address);
  const std::scoped_lock lock(mutex_);
  return std::any_of(ranges_.begin(), ranges_.end(), [&](const Range& range) {
    return range.port.value_or(endpoint.second) == endpoint.second && range.contains(endpoint.first);
  });
}

}  // namespace wherry::wasmedge
