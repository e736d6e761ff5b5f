// Where a component may connect, by the options `network` and `allowed_hosts`. Safe to use from several threads.
//
// A socket connects to an address, not a name. It may use the addresses that looking up an allowed name has returned.
#pragma once

#include <cstdint>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "bridge.h"
#include "wherry/options.h"

namespace wherry {

class NetworkPolicy {
 public:
  explicit NetworkPolicy(const Options& options);

  // The result points to this object.
  bridge::Network callbacks();

 private:
  using Port = std::optional<std::uint16_t>;  // Unset is any.

  struct Range {
    bridge::Address base{};
    unsigned bits = 0;
    Port port;

    bool contains(const bridge::Address& address) const;
  };

  static std::optional<Range> parse_range(const HostPattern& pattern);

  // The ports of the patterns that match the name.
  std::vector<Port> ports_of(std::string_view name) const;

  bool may_resolve(std::string_view name) const;
  void resolved(std::string_view name, const bridge::Address& address);
  bool may_connect(std::string_view name, const bridge::Address& address, std::uint16_t port);

  bool enabled_;
  bool restricted_;
  std::vector<HostPattern> names_;
  std::vector<Range> ranges_;

  std::mutex mutex_;
  std::set<std::pair<bridge::Address, Port>> resolved_;
};

}  // namespace wherry
