#include <arpa/inet.h>

#include <algorithm>

#include "sys/fail.h"
#include "wherry/host_patterns.h"
#include "wherry/network_policy.h"

namespace wherry {
namespace {

constexpr IpAddress kIpv4Prefix{0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xff};
constexpr unsigned kIpv4PrefixBits = 96;
constexpr unsigned kAddressBits = 128;

bool share_prefix(const IpAddress& left, const IpAddress& right, unsigned bits) {
  const unsigned whole = bits / 8;
  if (!std::equal(left.begin(), left.begin() + whole, right.begin())) return false;
  return bits % 8 == 0 || (left.at(whole) ^ right.at(whole)) >> (8 - (bits % 8)) == 0;
}

// An IPv6 range such as ::/0 spans the mapped IPv4 addresses without meaning them.
bool means_ipv4(const AddressRange& range) { return range.bits >= kIpv4PrefixBits && is_ipv4(range.base); }

bool covers(const AddressRange& wide, const AddressRange& narrow) {
  return means_ipv4(wide) == means_ipv4(narrow) && wide.bits <= narrow.bits &&
         share_prefix(wide.base, narrow.base, wide.bits);
}

std::optional<AddressRange> parse_range(const std::string& host) {
  const std::string address = host.substr(0, host.find('/'));
  const auto base = parse_address(address);
  if (!base) return std::nullopt;
  if (address == host) return AddressRange{*base, kAddressBits};
  const unsigned implied = address.find(':') == std::string::npos ? kIpv4PrefixBits : 0;
  const auto bits = parse_number<unsigned>(std::string_view(host).substr(address.size() + 1));
  if (!bits || *bits > kAddressBits - implied) return std::nullopt;
  return AddressRange{*base, implied + *bits};
}

}  // namespace

bool is_ipv4(const IpAddress& address) { return share_prefix(address, kIpv4Prefix, kIpv4PrefixBits); }

IpAddress mapped_ipv4(const std::array<std::uint8_t, 4>& address) {
  IpAddress mapped = kIpv4Prefix;
  std::ranges::copy(address, mapped.begin() + (kIpv4PrefixBits / 8));
  return mapped;
}

std::optional<IpAddress> parse_address(const std::string& address) {
  if (address.find('\0') != std::string::npos) return std::nullopt;
  if (std::array<std::uint8_t, 4> v4{}; ::inet_pton(AF_INET, address.c_str(), v4.data()) == 1) return mapped_ipv4(v4);
  if (IpAddress v6{}; ::inet_pton(AF_INET6, address.c_str(), v6.data()) == 1) return v6;
  return std::nullopt;
}

std::string address_text(const IpAddress& address) {
  std::array<char, INET6_ADDRSTRLEN> buffer{};
  if (!is_ipv4(address)) return ::inet_ntop(AF_INET6, address.data(), buffer.data(), buffer.size());
  // The C library would go through sprintf, which shows in the time of a request.
  return text("{}.{}.{}.{}", address[12], address[13], address[14], address[15]);
}

std::optional<std::string> normal_host_name(std::string_view name) {
  if (name.ends_with('.')) name.remove_suffix(1);
  std::string lower(name);
  std::ranges::transform(lower, lower.begin(), [](unsigned char c) { return std::tolower(c); });
  const bool valid = lower.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-_.") == std::string::npos;
  return valid && !lower.empty() ? std::optional(lower) : std::nullopt;
}

HostPattern parse_host_pattern(std::string_view value) {
  HostPattern pattern{std::string(value), {}};
  std::string& host = pattern.host;
  bool valid = true;
  if (const auto colon = host.rfind(':'); colon != std::string::npos && !host.ends_with(']') && !parse_range(host)) {
    pattern.port = parse_number<std::uint16_t>(host.substr(colon + 1));
    valid = pattern.port.has_value();
    host.resize(colon);
  }
  if (host.starts_with('[') && host.ends_with(']')) host = host.substr(1, host.size() - 2);
  pattern.range = parse_range(host);
  const std::string wildcard = host.starts_with("*.") ? "*." : "";
  const auto name = normal_host_name(host.substr(wildcard.size()));
  if (!valid || (!name && !pattern.range)) {
    fail(Code::InvalidArgument, "{} is not a host such as \"example.com:443\", \"*.example.com\" or \"10.0.0.0/8\"",
         quote(value));
  }
  if (!pattern.range) host = wildcard + *name;
  return pattern;
}

bool covers(const HostPattern& wide, const HostPattern& narrow) {
  if (wide.port && wide.port != narrow.port) return false;
  if (wide.range || narrow.range) return wide.range && narrow.range && covers(*wide.range, *narrow.range);
  return wide.host == narrow.host || (wide.host.starts_with("*.") && narrow.host.ends_with(wide.host.substr(1)));
}

}  // namespace wherry
