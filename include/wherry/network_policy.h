// Where a guest may connect, by the options `network` and `allowed_hosts`. Safe to use from several threads.
//
// A socket connects to an address, not a name. It may use the addresses that looking up an allowed name has returned.
#pragma once

#include <cstdint>
#include <mutex>
#include <optional>
#include <set>
#include <string_view>
#include <utility>
#include <vector>

#include "wherry/options.h"

namespace wherry {

bool is_ipv4(const IpAddress& address);
IpAddress mapped_ipv4(const std::array<std::uint8_t, 4>& address);

struct Lookup {
  enum class Status : std::uint8_t { Found, Denied, NoSuchName, TryAgain, Failed };

  Status status = Status::Found;
  std::vector<IpAddress> addresses{};  // In the order in which to try them.
};

class NetworkPolicy {
 public:
  explicit NetworkPolicy(const Options& options);

  // Whether the guest may have sockets at all.
  bool enabled() const { return enabled_; }

  // If not, every host is allowed.
  bool restricted() const { return allowed_.has_value(); }

  // The only right way to resolve a guest's name: under `allowed_hosts`, no file that the guest or its image controls
  // has a say. It blocks, unless `name` is an address.
  Lookup look_up(std::string_view name);

  // `name` is what look_up() was given for the address, or empty when the guest gives only the address.
  bool may_connect(std::string_view name, const IpAddress& address, std::uint16_t port) const;

  // Whether a proxy may be asked for `host`, a name or an address. The proxy resolves a name, so only a pattern for the
  // name itself can allow it.
  bool may_ask_proxy_for(std::string_view host, std::uint16_t port) const;

 private:
  using Port = std::optional<std::uint16_t>;  // Unset is any.

  std::vector<Port> ports_allowed_for(std::string_view name) const;
  bool allows_name(std::string_view name, std::uint16_t port) const;

  bool enabled_;
  std::optional<std::vector<HostPattern>> allowed_;

  mutable std::mutex mutex_;
  std::set<std::pair<IpAddress, Port>> looked_up_;
};

}  // namespace wherry
