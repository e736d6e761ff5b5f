#include "oci/option_values.h"

#include <arpa/inet.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <initializer_list>

#include "sys/fail.h"

namespace wherry {
namespace {

template <typename T>
using Names = std::initializer_list<std::pair<std::string_view, T>>;

template <typename T>
T parse_name(std::string_view value, Names<T> names) {
  std::vector<std::string> known;
  for (const auto& [name, meaning] : names) {
    if (name == value) return meaning;
    known.emplace_back(name);
  }
  fail(Code::InvalidArgument, "{} is not one of {}", quote(value), join(known, ", "));
}

std::optional<std::uint64_t> parse_quantity(std::string_view value, Names<std::uint64_t> units, std::uint64_t largest) {
  const auto digits = value.substr(0, value.find_first_not_of("0123456789."));
  const auto unit = std::ranges::find(units, trim(value.substr(digits.size())), [](const auto& u) { return u.first; });
  const auto number = parse_real(digits);
  if (!number || unit == units.end()) return std::nullopt;
  const double quantity = *number * static_cast<double>(unit->second);
  if (quantity > static_cast<double>(largest)) return std::nullopt;
  return static_cast<std::uint64_t>(quantity);
}

// An address or a CIDR range, as the bits that are fixed, after a letter for the family.
std::optional<std::string> address_prefix(const std::string& host) {
  const std::string address = host.substr(0, host.find('/'));
  const bool v6 = address.find(':') != std::string::npos;
  std::array<unsigned char, 16> bytes{};
  if (::inet_pton(v6 ? AF_INET6 : AF_INET, address.c_str(), bytes.data()) != 1) return std::nullopt;
  const std::size_t width = v6 ? 128 : 32;
  const auto fixed = address == host ? width : parse_number<std::size_t>(host.substr(address.size() + 1));
  if (!fixed || *fixed > width) return std::nullopt;
  std::string bits = v6 ? "6" : "4";
  for (const unsigned byte : bytes) bits += text("{:08b}", byte);
  return bits.substr(0, 1 + *fixed);
}

bool is_host_name(std::string_view host) {
  if (host.starts_with("*.")) host.remove_prefix(2);
  return !host.empty() && host.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-_.") == std::string_view::npos;
}

}  // namespace

ByteSize parse_size(std::string_view value) {
  constexpr std::uint64_t k = 1000;
  constexpr std::uint64_t ki = 1024;
  const auto bytes = parse_quantity(value,
                                    {{"", 1},
                                     {"B", 1},
                                     {"kB", k},
                                     {"KB", k},
                                     {"MB", k * k},
                                     {"GB", k * k * k},
                                     {"Ki", ki},
                                     {"KiB", ki},
                                     {"Mi", ki * ki},
                                     {"MiB", ki * ki},
                                     {"Gi", ki * ki * ki},
                                     {"GiB", ki * ki * ki},
                                     {"TiB", ki * ki * ki * ki}},
                                    std::uint64_t{1} << 60);
  if (!bytes) fail(Code::InvalidArgument, "{} is not a size such as \"512MiB\" or \"4GiB\"", quote(value));
  return {*bytes};
}

std::chrono::milliseconds parse_duration(std::string_view value) {
  constexpr std::uint64_t hour = 3'600'000;
  const auto count = parse_quantity(value, {{"ms", 1}, {"s", 1000}, {"m", 60'000}, {"h", hour}}, hour * 24 * 365);
  if (!count || *count == 0) {
    fail(Code::InvalidArgument, "{} is not a time such as \"500ms\", \"30s\" or \"10m\"", quote(value));
  }
  return std::chrono::milliseconds(*count);
}

std::string parse_absolute_path(std::string_view value) {
  if (!value.starts_with('/') || value.find('\0') != std::string_view::npos) {
    fail(Code::InvalidArgument, "{} is not an absolute path", quote(value));
  }
  std::string path = std::filesystem::path(value).lexically_normal();
  while (path.size() > 1 && path.ends_with('/')) path.pop_back();
  return path;
}

Preopen parse_preopen(std::string_view value) {
  const auto colon = value.rfind(':');
  if (colon == std::string_view::npos) return {parse_absolute_path(value), false};
  return {parse_absolute_path(value.substr(0, colon)),
          parse_name<bool>(value.substr(colon + 1), {{"ro", true}, {"rw", false}})};
}

HostPattern parse_host_pattern(std::string_view value) {
  HostPattern pattern{std::string(value), {}};
  std::string& host = pattern.host;
  std::ranges::transform(host, host.begin(), [](unsigned char c) { return std::tolower(c); });
  bool valid = true;
  if (const auto colon = host.rfind(':'); colon != std::string::npos && !host.ends_with(']') && !address_prefix(host)) {
    pattern.port = parse_number<std::uint16_t>(host.substr(colon + 1));
    valid = pattern.port.has_value();
    host.resize(colon);
  }
  if (host.starts_with('[') && host.ends_with(']')) host = host.substr(1, host.size() - 2);
  if (!valid || (!is_host_name(host) && !address_prefix(host))) {
    fail(Code::InvalidArgument, "{} is not a host such as \"example.com:443\", \"*.example.com\" or \"10.0.0.0/8\"",
         quote(value));
  }
  return pattern;
}

Proposal parse_proposal(std::string_view value) {
  using enum Proposal;
  return parse_name<Proposal>(value, {{"simd", Simd},
                                      {"relaxed-simd", RelaxedSimd},
                                      {"threads", Threads},
                                      {"gc", Gc},
                                      {"function-references", FunctionReferences},
                                      {"exceptions", Exceptions},
                                      {"tail-call", TailCall},
                                      {"memory64", Memory64},
                                      {"multi-memory", MultiMemory},
                                      {"wide-arithmetic", WideArithmetic}});
}

LogLevel parse_log_level(std::string_view value) {
  return parse_name<LogLevel>(
      value,
      {{"debug", LogLevel::Debug}, {"info", LogLevel::Info}, {"warn", LogLevel::Warn}, {"error", LogLevel::Error}});
}

// A folder beneath `wide` does not count: a link in the image could lead from it to anywhere in the container.
bool covers(const Preopen& wide, const Preopen& narrow) {
  return (wide.path == "/" || wide.path == narrow.path) && (narrow.read_only || !wide.read_only);
}

bool exposes(const Preopen& outer, const Preopen& inner) {
  return inner.read_only && !outer.read_only && (outer.path == "/" || (inner.path + "/").starts_with(outer.path + "/"));
}

bool covers(const HostPattern& wide, const HostPattern& narrow) {
  if (wide.port && wide.port != narrow.port) return false;
  const auto wide_range = address_prefix(wide.host);
  const auto narrow_range = address_prefix(narrow.host);
  if (wide_range || narrow_range) return wide_range && narrow_range && narrow_range->starts_with(*wide_range);
  return wide.host == narrow.host || (wide.host.starts_with("*.") && narrow.host.ends_with(wide.host.substr(1)));
}

}  // namespace wherry
