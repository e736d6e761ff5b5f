// Says who gets which connection to a database, who waits, and when one is closed. It knows connections only by number.
// The caller serialises its calls, and gives back only sessions that are as good as new.
//
// Unlike ConnectionPool's, these are few and costly to the server, so they are counted from before they are opened.
//
// - A session serves one asker at a time, and only those with the key that it was opened for.
// - Askers are served in the order of their numbers. One that waits for its own key's sessions holds up no other key.
// - Idle sessions give way to askers. The one that has been idle for longest goes first.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "../../wasmtime/bridge.h"
#include "../../wasmtime/connection_pool.h"

namespace wherry::spin {

struct SessionLimits {
  std::size_t for_each_key = 0;
  std::size_t in_all = 0;
  std::uint64_t idle_bytes = 0;  // Of the idle sessions' buffers and keys.
  PoolLimits keeping{};
};

// A server that has stopped answering takes at most half of the sessions.
SessionLimits session_limits_for(const Limits& container, std::size_t for_each_key);

struct SessionKey {
  std::uintptr_t owner = 0;
  std::string address;  // With the credentials.
  std::string authorities{};

  auto operator<=>(const SessionKey&) const = default;
};

class SessionPool {
 public:
  using Id = std::uint64_t;
  using Asker = std::uint64_t;
  using Orders = std::function<void(bridge::SessionOrder)>;

  explicit SessionPool(const SessionLimits& limits, TimeSource clock = steady_time) : limits_(limits), clock_(clock) {}

  // An order names the asker, in this call or a later one. The session is then the asker's until keep() or forget().
  void ask(Asker asker, SessionKey key, const Orders& orders);

  // For an asker that no order has named.
  void withdraw(Asker asker);

  void keep(Id id, std::uint64_t buffers, const Orders& orders);

  // It was closed, or never opened.
  void forget(Id id, const Orders& orders);

  // Closes what has been idle for too long. Returns when to ask again, unless none is idle.
  std::optional<Duration> expire(const Orders& orders);

 private:
  struct Group {
    std::size_t sessions = 0;
    std::size_t askers = 0;
  };
  using Groups = std::map<SessionKey, Group>;

  struct Session {
    Groups::iterator group;
    Time opened;
  };

  struct Idle {
    Id id;
    Groups::iterator group;
    Time since;
    std::uint64_t bytes;
  };

  bool serve(Asker asker, Groups::iterator group, const Orders& orders);
  void serve_next(const Orders& orders);
  bool keeps_too_much() const;
  void close_idle(std::size_t place, const Orders& orders);
  void remove(Id id);
  void drop_if_unused(Groups::iterator group);

  const SessionLimits limits_;
  const TimeSource clock_;
  Groups groups_;
  std::map<Id, Session> sessions_;
  std::vector<Idle> idle_;  // The longest idle is first.
  std::map<Asker, Groups::iterator> askers_;
  Id last_id_ = 0;
};

}  // namespace wherry::spin
