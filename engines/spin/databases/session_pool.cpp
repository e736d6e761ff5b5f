#include "session_pool.h"

#include <algorithm>

namespace wherry::spin {

using bridge::SessionStep;

SessionLimits session_limits_for(const Limits& container, std::size_t for_each_key) {
  constexpr std::uint64_t kMostIdleBytes = 16 << 20;
  constexpr std::uint64_t kPartOfMemory = 32;
  return {.for_each_key = for_each_key,
          .in_all = 2 * for_each_key,
          .idle_bytes = std::min(container.memory_bytes.value_or(UINT64_MAX) / kPartOfMemory, kMostIdleBytes),
          .keeping = pool_limits_for(container)};
}

void SessionPool::ask(Asker asker, SessionKey key, const Orders& orders) {
  const auto group = groups_.try_emplace(std::move(key)).first;
  ++group->second.askers;
  askers_.emplace(asker, group);
  // Those before it could not be served, and nothing has changed for them.
  serve(asker, group, orders);
}

void SessionPool::withdraw(Asker asker) {
  const auto group = askers_.at(asker);
  askers_.erase(asker);
  --group->second.askers;
  drop_if_unused(group);
}

void SessionPool::keep(Id id, std::uint64_t buffers, const Orders& orders) {
  const Session& session = sessions_.at(id);
  const SessionKey& key = session.group->first;
  const Idle idle{id, session.group, clock_(), buffers + key.address.size() + key.authorities.size()};
  idle_.push_back(idle);
  if (idle.since - session.opened >= limits_.keeping.lifetime || idle.bytes > limits_.idle_bytes) {
    close_idle(idle_.size() - 1, orders);
  }
  serve_next(orders);
  while (keeps_too_much()) close_idle(0, orders);
}

void SessionPool::forget(Id id, const Orders& orders) {
  remove(id);
  serve_next(orders);
}

std::optional<Duration> SessionPool::expire(const Orders& orders) {
  while (!idle_.empty()) {
    const Duration left = idle_.front().since + limits_.keeping.idle_timeout - clock_();
    if (left > Duration::zero()) return left;
    close_idle(0, orders);
  }
  return std::nullopt;
}

bool SessionPool::serve(Asker asker, Groups::iterator group, const Orders& orders) {
  // The one that was used last is the least likely to be dead, and choosing it lets the others expire.
  const auto found = std::ranges::find(idle_.rbegin(), idle_.rend(), group, &Idle::group);
  if (found != idle_.rend()) {
    const bool is_fresh = clock_() - found->since < limits_.keeping.surely_open;
    orders({is_fresh ? SessionStep::Reuse : SessionStep::Check, found->id, asker});
    idle_.erase(std::next(found).base());
  } else {
    if (group->second.sessions >= limits_.for_each_key) return false;
    if (sessions_.size() >= limits_.in_all) {
      if (idle_.empty()) return false;
      close_idle(0, orders);
    }
    sessions_.emplace(++last_id_, Session{group, clock_()});
    ++group->second.sessions;
    orders({SessionStep::Open, last_id_, asker});
  }
  withdraw(asker);
  return true;
}

// One session has come free, so one asker at most can be served.
void SessionPool::serve_next(const Orders& orders) {
  for (const auto& [asker, group] : askers_) {
    if (serve(asker, group, orders)) return;
  }
}

bool SessionPool::keeps_too_much() const {
  std::uint64_t bytes = 0;
  for (const Idle& each : idle_) bytes += each.bytes;
  return idle_.size() > limits_.keeping.idle || bytes > limits_.idle_bytes;
}

void SessionPool::close_idle(std::size_t place, const Orders& orders) {
  const Id id = idle_[place].id;
  idle_.erase(idle_.begin() + static_cast<std::ptrdiff_t>(place));
  remove(id);
  orders({SessionStep::Close, id, 0});
}

void SessionPool::remove(Id id) {
  const auto group = sessions_.at(id).group;
  sessions_.erase(id);
  --group->second.sessions;
  drop_if_unused(group);
}

void SessionPool::drop_if_unused(Groups::iterator group) {
  if (group->second.sessions == 0 && group->second.askers == 0) groups_.erase(group);
}

}  // namespace wherry::spin
