#include "connection_pool.h"

#include <algorithm>

namespace wherry {

PoolLimits pool_limits_for(const Limits& container) {
  constexpr std::uint64_t kLimitForEach = 2 << 20;
  constexpr std::uint64_t kFewest = 4;
  PoolLimits limits;
  if (container.memory_bytes) {
    limits.idle = std::clamp<std::uint64_t>(*container.memory_bytes / kLimitForEach, kFewest, limits.idle);
  }
  return limits;
}

std::optional<ConnectionPool::Id> ConnectionPool::take(const PoolKey& key, bool resendable,
                                                       const std::function<bool(const IpAddress&)>& allowed) {
  const Time now = clock_();
  // The one that was used last is the least likely to be closed, and choosing it lets the others expire.
  Connections::value_type* best = nullptr;
  for (auto& entry : connections_) {
    const Connection& each = entry.second;
    const Duration patience = resendable || each.multiplexed ? limits_.idle_timeout : limits_.surely_open;
    if (each.users >= each.room || now - each.opened >= limits_.lifetime) continue;
    if (each.users == 0 && now - each.released >= patience) continue;
    if (best != nullptr && each.released <= best->second.released) continue;
    if (each.key == key && allowed(each.peer)) best = &entry;
  }
  if (best == nullptr) return std::nullopt;
  Connection& taken = best->second;
  ++taken.users;
  if (taken.multiplexed && ++taken.uses >= limits_.streams_in_all) taken.room = 0;
  return best->first;
}

ConnectionPool::Id ConnectionPool::add(const PoolKey& key, const IpAddress& peer, bool multiplexed) {
  const Time now = clock_();
  connections_.emplace(++last_id_, Connection{key, peer, multiplexed, multiplexed ? limits_.streams : 1, 1, now, now});
  return last_id_;
}

void ConnectionPool::release(Id id, bool reusable, const Close& close) {
  Connection& connection = connections_.at(id);
  connection.released = clock_();
  if (!reusable || connection.released - connection.opened >= limits_.lifetime) connection.room = 0;
  if (--connection.users > 0) return;
  if (connection.room == 0) {
    remove(connections_.find(id), close);
    return;
  }
  if (connections_.size() <= limits_.idle) return;

  std::size_t idle = 0;
  auto oldest = connections_.end();
  for (auto each = connections_.begin(); each != connections_.end(); ++each) {
    if (each->second.users > 0) continue;
    if (++idle == 1 || each->second.released < oldest->second.released) oldest = each;
  }
  if (idle > limits_.idle) remove(oldest, close);
}

void ConnectionPool::limit_streams(Id id, std::size_t streams, const Close& close) {
  const auto found = connections_.find(id);
  if (found == connections_.end()) return;
  Connection& connection = found->second;
  connection.room = std::min(connection.room, streams);
  if (connection.room == 0 && connection.users == 0) remove(found, close);
}

Duration ConnectionPool::expire(Id id, const Close& close) {
  const auto found = connections_.find(id);
  if (found != connections_.end() && found->second.users == 0) {
    const Duration left = found->second.released + limits_.idle_timeout - clock_();
    if (left > Duration::zero()) return left;
    remove(found, close);
  }
  return limits_.idle_timeout;
}

void ConnectionPool::remove(Connections::iterator connection, const Close& close) {
  close(connection->first);
  connections_.erase(connection);
}

}  // namespace wherry
