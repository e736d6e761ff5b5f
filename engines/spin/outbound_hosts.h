// Where a component may connect, by its `allowed_outbound_hosts`. The node's NetworkPolicy applies on top of that.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "wherry/options.h"

namespace wherry::spin {

class OutboundHosts {
 public:
  // The entries' templates have been filled in, and one that came to nothing is skipped. Throws Code::InvalidArgument,
  // naming an entry that is malformed.
  OutboundHosts(std::string component, const std::vector<std::string>& entries);

  // `host` is a name, or an address without brackets.
  bool allows(std::string_view scheme, std::string_view host, std::uint16_t port) const;
  bool allows(std::string_view scheme, const IpAddress& address, std::uint16_t port) const;

  // For a URL that has only a path, and so means the app itself.
  bool allows_own_app() const;

  // Tells the container's log which entry would have allowed a connection, at most once in ten seconds.
  void report_refusal(std::string_view scheme, std::string_view host, std::uint16_t port) const;

 private:
  struct Entry {
    std::optional<std::string> scheme{};  // Unset is any.
    std::optional<HostPattern> host{};    // The same.
    bool is_own_app = false;
    std::uint32_t first_port = 0;
    std::uint32_t past_ports = UINT16_MAX + 1;

    bool has_scheme(std::string_view wanted) const { return !scheme || *scheme == wanted; }
  };

  static Entry parse(std::string_view text);
  static void parse_ports(std::string_view ports, Entry& entry);
  bool allows(std::string_view scheme, const HostPattern& host, std::uint16_t port) const;

  std::string component_;
  std::vector<Entry> entries_;
};

inline constexpr std::string_view kChainingDomain = ".spin.internal";

}  // namespace wherry::spin
