// Says which open connection an outgoing request may use, and when one is closed. It knows connections only by number.
// The caller serialises its calls.
//
// - A connection is closed only while no request uses it.
// - No more than `idle` connections are kept unused. The one that has been so for longest goes first.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>

#include "clock.h"
#include "wherry/proxies.h"

namespace wherry {

struct PoolLimits {
  std::size_t idle = 128;
  Duration idle_timeout = std::chrono::seconds(30);

  // A server may close an idle HTTP/1 connection just as a request arrives, and common ones do so after 2 or 5 seconds.
  // A request that could not be sent again keeps clear of that.
  Duration surely_open = std::chrono::seconds(1);

  // Busy connections too are replaced at last, to follow changes in DNS and in a Service's pods.
  Duration lifetime = std::chrono::minutes(5);

  std::size_t streams = 100;  // At once on an HTTP/2 connection.

  // On an HTTP/2 connection in all. nginx ends one after as many, and drops those that are then on their way.
  std::size_t streams_in_all = 1000;
};

PoolLimits pool_limits_for(const Limits& container);

// Requests share a connection only if these are equal. A target always has the same proxy.
struct PoolKey {
  HttpOrigin target;
  bool clear_http2 = false;

  bool operator==(const PoolKey&) const = default;
};

class ConnectionPool {
 public:
  using Id = std::uint64_t;  // Never zero, and never used twice.
  using Close = std::function<void(Id)>;

  explicit ConnectionPool(const PoolLimits& limits, TimeSource clock = steady_time) : limits_(limits), clock_(clock) {}

  const PoolLimits& limits() const { return limits_; }

  // A connection whose peer is `allowed`. The caller uses it until release().
  std::optional<Id> take(const PoolKey& key, bool resendable, const std::function<bool(const IpAddress&)>& allowed);

  // A new connection, which the caller uses until release().
  Id add(const PoolKey& key, const IpAddress& peer, bool multiplexed);

  void release(Id id, bool reusable, const Close& close);

  // The server's own limit. With none left, the connection is given no further request.
  void limit_streams(Id id, std::size_t streams, const Close& close);

  // Closes the connection if it has been idle for too long. Returns when to ask again.
  Duration expire(Id id, const Close& close);

 private:
  struct Connection {
    PoolKey key;
    IpAddress peer;
    bool multiplexed;
    std::size_t room;
    std::size_t users;
    Time opened;
    Time released;
    std::size_t uses = 1;
  };
  using Connections = std::map<Id, Connection>;

  void remove(Connections::iterator connection, const Close& close);

  const PoolLimits limits_;
  const TimeSource clock_;
  Connections connections_;
  Id last_id_ = 0;
};

}  // namespace wherry
