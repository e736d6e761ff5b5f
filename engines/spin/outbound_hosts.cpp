#include "outbound_hosts.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <charconv>

#include "../wasmtime/clock.h"
#include "../wasmtime/trimmed.h"
#include "wherry/error.h"
#include "wherry/host_patterns.h"
#include "wherry/system.h"

namespace wherry::spin {
namespace {

constexpr auto kNone = std::string_view::npos;
constexpr Duration kBetweenReports{10'000};

constexpr std::array<std::pair<std::string_view, std::string_view>, 6> kUsualPorts{{
    {"http", "80"},
    {"https", "443"},
    {"mqtt", "1883"},
    {"mysql", "3306"},
    {"postgres", "5432"},
    {"redis", "6379"},
}};

[[noreturn]] void refuse(const std::string& cause) { throw Error(Code::InvalidArgument, cause); }

std::uint16_t port_in(std::string_view text) {
  std::uint16_t port = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), port);
  if (error != std::errc() || end != text.end()) refuse("its port is not a number, a range such as 80..90, or *");
  return port;
}

std::optional<HostPattern> try_pattern(std::string_view host) {
  try {
    HostPattern pattern = parse_host_pattern(host);
    return pattern.port ? std::nullopt : std::optional(std::move(pattern));
  } catch (const Error&) {
    return std::nullopt;
  }
}

// Where the port's colon is. An IPv6 range has colons of its own, and needs no brackets.
std::size_t end_of_host(std::string_view authority) { return try_pattern(authority) ? kNone : authority.rfind(':'); }

}  // namespace

OutboundHosts::OutboundHosts(std::string component, const std::vector<std::string>& entries)
    : component_(std::move(component)) {
  for (std::size_t i = 0; i < entries.size(); ++i) {
    const std::string_view entry = trimmed(entries[i]);
    if (entry.empty() || entry == "http://" || entry == "https://") continue;
    try {
      entries_.push_back(parse(entry));
    } catch (const Error& error) {
      // A variable may have filled it with a secret, so it goes by its place.
      refuse(
          fmt::format("entry {} of allowed_outbound_hosts of the component \"{}\" is not of the form "
                      "SCHEME://HOST[:PORT]: {}",
                      i + 1, component_, error.what()));
    }
  }
}

OutboundHosts::Entry OutboundHosts::parse(std::string_view text) {
  const std::size_t mark = text.find("://");
  if (mark == kNone) refuse("it has no scheme; \"*://*:*\" allows everything");
  Entry entry;
  const std::string_view scheme = text.substr(0, mark);
  if (scheme != "*") entry.scheme = scheme;
  if (entry.scheme && !std::ranges::all_of(scheme, [](unsigned char c) { return std::isalpha(c) != 0; })) {
    refuse("its scheme is neither letters nor *");
  }

  std::string_view authority = text.substr(mark + 3);
  if (authority.ends_with('/')) authority.remove_suffix(1);
  const std::string_view host = authority.substr(0, end_of_host(authority));
  entry.is_own_app = host == "self" || host == "self.alt";
  if (host != "*") entry.host = try_pattern(host);
  if (host != "*" && !entry.host) refuse("its host is not a name, *.NAME, an address, a range or *, or a path follows");
  parse_ports(authority.substr(std::min(host.size() + 1, authority.size())), entry);
  return entry;
}

void OutboundHosts::parse_ports(std::string_view ports, Entry& entry) {
  if (ports == "*") return;
  if (ports.empty()) {
    const auto* const usual =
        std::ranges::find_if(kUsualPorts, [&](const auto& each) { return entry.scheme == each.first; });
    if (usual == kUsualPorts.end()) refuse("it has no port, and its scheme has no usual one");
    ports = usual->second;
  }
  const std::size_t dots = ports.find("..");
  entry.first_port = port_in(ports.substr(0, dots));
  entry.past_ports = dots == kNone ? entry.first_port + 1 : port_in(ports.substr(dots + 2));
}

bool OutboundHosts::allows(std::string_view scheme, std::string_view host, std::uint16_t port) const {
  if (const auto address = parse_address(std::string(host))) return allows(scheme, *address, port);
  const std::optional<std::string> name = normal_host_name(host);
  return name && allows(scheme, HostPattern{*name, {}}, port);
}

bool OutboundHosts::allows(std::string_view scheme, const IpAddress& address, std::uint16_t port) const {
  return allows(scheme, HostPattern{{}, {}, AddressRange{address}}, port);
}

bool OutboundHosts::allows(std::string_view scheme, const HostPattern& host, std::uint16_t port) const {
  return std::ranges::any_of(entries_, [&](const Entry& entry) {
    const bool has_host = !entry.is_own_app && (!entry.host || covers(*entry.host, host));
    return entry.has_scheme(scheme) && has_host && port >= entry.first_port && port < entry.past_ports;
  });
}

bool OutboundHosts::allows_own_app() const {
  return std::ranges::any_of(entries_, [](const Entry& entry) {
    return (entry.has_scheme("http") || entry.has_scheme("https")) && (entry.is_own_app || !entry.host);
  });
}

void OutboundHosts::report_refusal(std::string_view scheme, std::string_view host, std::uint16_t port) const {
  static std::atomic<Time> next_report;
  const Time now = steady_time();
  Time due = next_report;
  if (now < due || !next_report.compare_exchange_strong(due, now + kBetweenReports)) return;
  // The host is the guest's text.
  const bool is_address = parse_address(std::string(host)).has_value();
  const std::string shown = is_address ? std::string(host) : normal_host_name(host.substr(0, 255)).value_or("HOST");
  tell_user(
      fmt::format("warning: the component \"{}\" was refused a connection; \"{}://{}:{}\" in its "
                  "allowed_outbound_hosts would allow it",
                  component_, scheme, shown.find(':') == kNone ? shown : '[' + shown + ']', port));
}

}  // namespace wherry::spin
