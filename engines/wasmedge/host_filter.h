// Decides where a guest may connect under `allowed_hosts`. Sockets take addresses, so a pattern with a name permits the
// addresses that the guest has been given for that name.
#pragma once

#include <sys/socket.h>

#include <array>
#include <cstdint>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "wherry/options.h"

namespace wherry::wasmedge {

class HostFilter {
 public:
  explicit HostFilter(const std::vector<HostPattern>& patterns);

  // A query leaves the container, so other names are not even looked up.
  bool may_resolve(const std::string& name) const;
  void remember(const std::string& name, const sockaddr& address);
  bool may_reach(const sockaddr& address) const;

 private:
  using Address = std::array<std::uint8_t, 16>;  // IPv4 is mapped into IPv6.

  struct Range {
    Address start;
    unsigned prefix_bits;
    std::optional<std::uint16_t> port;

    bool operator<(const Range& other) const;
    bool contains(const Address& address) const;
  };

  std::vector<HostPattern> names_;
  mutable std::mutex mutex_;
  std::set<Range> ranges_;
};

}  // namespace wherry::wasmedge
