// Where a guest may connect, by the options `network` and `allowed_hosts`. Safe to use from several threads.
//
// A socket connects to an address, not a name. It may use the addresses that looking up an allowed name has returned.
#pragma once

#include <array>
#include <cstdint>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "wherry/options.h"

namespace wherry {

class NetworkPolicy {
 public:
  using Address = std::array<std::uint8_t, 16>;  // IPv4 is mapped into IPv6.

  explicit NetworkPolicy(const Options& options);

  bool enabled() const { return enabled_; }

  // If not, everything is allowed, and the questions below are not to be asked.
  bool restricted() const { return restricted_; }

  bool may_resolve(std::string_view name) const;
  void resolved(std::string_view name, const Address& address);

  // `name` is empty when the guest gives only the address.
  bool may_connect(std::string_view name, const Address& address, std::uint16_t port);

 private:
  using Port = std::optional<std::uint16_t>;  // Unset is any.

  struct Range {
    Address base{};
    unsigned bits = 0;
    Port port;

    bool contains(const Address& address) const;
  };

  static std::optional<Range> parse_range(const HostPattern& pattern);

  // The ports of the patterns that match the name.
  std::vector<Port> ports_of(std::string_view name) const;

  bool enabled_;
  bool restricted_;
  std::vector<HostPattern> names_;
  std::vector<Range> ranges_;

  std::mutex mutex_;
  std::set<std::pair<Address, Port>> resolved_;
};

}  // namespace wherry
