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
  // The entries' templates have been filled in. Throws Code::InvalidArgument, naming an entry that is malformed.
  OutboundHosts(std::string component, const std::vector<std::string>& entries);

  // `host` is a name, or an address without brackets.
  bool allows(std::string_view scheme, std::string_view host, std::uint16_t port) const;
  bool allows(std::string_view scheme, const IpAddress& address, std::uint16_t port) const;

  // For a URL that has only a path, and so means the app itself.
  bool allows_own_app() const;

  // The ids that entries of the form `ID.spin.internal` name. `*` is any.
  std::vector<std::string> chained_components() const;

  // Tells the container's log which entry would have allowed a connection, at most once in ten seconds.
  void report_refusal(std::string_view scheme, std::string_view host, std::uint16_t port) const;
};

}  // namespace wherry::spin
