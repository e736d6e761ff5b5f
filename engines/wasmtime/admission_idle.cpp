// Admission between requests: idle instances, spare pages, and rest.
#include <algorithm>
#include <utility>

#include "admission.h"
#include "admission_records.h"

namespace wherry {
namespace {

// More might leave a later request's guest no room to grow, though the host has long freed it.
constexpr std::uint64_t kMostReservedForReuse = 4 << 20;

constexpr Duration kBetweenTidyings{2000};
constexpr Duration kRestAfterProbe{1500};  // Probes that come every second keep the server awake.

}  // namespace

bool Admission::keep(Account* account, bridge::Object instance) {
  if (++account->requests >= limits_.requests_per_instance.at(account->handler)) return false;
  if (account->reserved > kMostReservedForReuse) return false;
  const std::scoped_lock lock(mutex_);
  // An instance that leaks is replaced between requests, before one has to be shed for it.
  if (account->is_leaving || budget_.is_burden(account->memory)) return false;
  const bool is_probe = account->ticket != nullptr && account->ticket->probe_peer;
  if (is_probe && clock_() - last_request_ >= limits_.idle_timeout) return false;
  detach(*account);
  account->idle_instance = instance;
  account->idle_since = clock_();
  idle_.push_back(account);
  serve_waiting();
  return true;
}

bridge::Sweep Admission::sweep(bridge::Waker waker) {
  const std::scoped_lock lock(mutex_);
  sweeper_ = waker;
  guests_part_of_lap_.reset();
  if (lap_is_late_.exchange(false)) wake_held_back();
  const Time now = clock_();
  const Duration until_housework = keep_house(now);
  for (; !idle_.empty() && now - idle_.front()->idle_since >= limits_.idle_timeout; idle_.pop_front()) {
    given_up_.push_back(idle_.front());
    note_activity();
  }
  if (given_up_.empty()) {
    const Duration age = idle_.empty() ? Duration() : now - idle_.front()->idle_since;
    return {nullptr, count_of(std::min(limits_.idle_timeout - age, until_housework))};
  }
  Account* const account = given_up_.back();
  given_up_.pop_back();
  return {std::exchange(account->idle_instance, nullptr), 0};
}

void Admission::drop_idle_instances() {
  const std::scoped_lock lock(mutex_);
  note_activity();
  give_up_idle();
}

// If another handler's idle instance is in the way, it goes.
bool Admission::has_instance_for(const Ticket& ticket, std::uint32_t most_instances) {
  if (instances_ < most_instances || latest_idle_for(ticket) != idle_.rend()) return true;
  if (leaving_ == 0) give_up_idle(1);
  return false;
}

// The latest is preferred, so that the others grow old.
std::deque<Admission::Account*>::reverse_iterator Admission::latest_idle_for(const Ticket& ticket) {
  return std::ranges::find(idle_.rbegin(), idle_.rend(), ticket.claim.handler, &Account::handler);
}

// While the server is quiet nothing is measured, and the sweeper sleeps.
void Admission::note_activity() {
  is_resting_ = false;
  if (std::exchange(tidyings_due_, 2) > 0) return;
  budget_.measure();
  next_tidying_ = clock_() + kBetweenTidyings;
  wake(sweeper_);
}

// Returns how soon it should be called again.
Duration Admission::keep_house(Time now) {
  if (tidyings_due_ > 0 && now >= next_tidying_) {
    budget_.tidy();
    next_tidying_ = now + kBetweenTidyings;
    tidyings_due_ = served_ > 0 ? 2 : tidyings_due_ - 1;
  }
  serve_waiting();
  if (!queue_.empty() || !waiting_probes_.empty() || !waiting_chained_.empty()) return kBetweenLooks;
  const Duration until_rest = rest_when_due(now);
  return tidyings_due_ > 0 ? std::min(next_tidying_ - now, until_rest) : until_rest;
}

// Returns how long it is until then. Until the last instance has gone, there is tidying to wake for.
Duration Admission::rest_when_due(Time now) {
  if (is_resting_ || instances_ > 0 || served_ > 0) return Duration::max();
  const Time due = std::max(last_request_ + kRestAfter, last_activity_ + kRestAfterProbe);
  if (now < due) return due - now;
  budget_.rest();
  is_resting_ = true;
  tidyings_due_ = 0;
  return Duration::max();
}

// The oldest go first.
void Admission::give_up_idle(std::size_t most) {
  if (idle_.empty()) return;
  for (; most > 0 && !idle_.empty(); --most, idle_.pop_front()) {
    idle_.front()->is_leaving = true;
    ++leaving_;
    given_up_.push_back(idle_.front());
  }
  wake(sweeper_);
}

}  // namespace wherry
