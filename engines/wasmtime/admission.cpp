#include "admission.h"

#include <algorithm>
#include <array>
#include <functional>
#include <memory>
#include <span>
#include <utility>

namespace wherry {
namespace {

using bridge::Answer;
using bridge::Shortage;
using bridge::Verdict;
using Share = MemoryBudget::Share;

constexpr Duration kGrowersPrecedence{1000};
constexpr Duration kLongestHoldBack{500};
constexpr std::uint32_t kTicksToSettle = 100;
constexpr std::uint32_t kSlicesToFinish = 50;
constexpr std::uint32_t kTicksToFallAsleep = 2;
constexpr Duration kGuestsPartOfALap{20};
constexpr Duration kRoundOfRefusals{25};
constexpr std::uint32_t kPromptRefusals = 32;
constexpr Duration kTightSlice{1};
constexpr Duration kStaysTight{100};  // After a guest last ran.
constexpr Duration kBetweenTidyings{2000};
constexpr Duration kRestAfterProbe{1500};  // Probes that come every second keep the server awake.
constexpr Duration kBetweenLooks{100};     // At memory that something waits for, since nothing reports that it is free.

// kubelet gives a probe one second by default. Its probes of one pod may overlap, and must not end each other.
constexpr Duration kProbeYieldsToOthers{500};
constexpr Duration kProbeYieldsToItsPeer{5000};
constexpr std::uint32_t kSlicesOfAProbe = 50;  // After which it waits for a thread like any other guest.
constexpr std::size_t kMostWaitingProbes = 16;
constexpr std::ptrdiff_t kMostWaitingProbesOfAPeer = 3;

void wake(const bridge::Waker& waker) {
  if (waker.wake != nullptr) waker.wake(waker.object);
}

Answer answer(Verdict verdict, Duration wait = {}) { return {verdict, Shortage::Memory, count_of(wait)}; }

Answer overloaded(Shortage shortage) { return {Verdict::Overloaded, shortage, 0}; }

}  // namespace

struct Admission::Account {
  Share memory;
  std::uint32_t handler = 0;
  Ticket* ticket = nullptr;  // While it serves one.
  std::uint32_t requests = 0;
  bool is_leaving = false;
  bridge::Object idle_instance = nullptr;
  Time idle_since{};
};

struct Admission::Ticket {
  // A ticket is Offered between getting its place and asking again.
  enum class State : std::uint8_t { New, Queued, Offered, Served, Refused, TimedOut };

  bridge::Claim claim{};
  bridge::Waker waker{};
  std::optional<std::array<std::uint8_t, 16>> probe_peer;
  State state = State::New;
  Line* line = nullptr;  // These two while it is Queued.
  Line::iterator place;
  Time since{};  // The start of its wait in a line or for growth.
  Time placed_at{};

  Account* account = nullptr;  // These three while it has an instance.
  std::size_t index = 0;       // In `running_`.
  std::uint64_t size_at_start = 0;
  bool is_abandoned = false;
  bool is_held_back = false;
  std::optional<std::uint32_t> quiet_ticks;  // Since it last took memory. Unset before it has run.

  // Its own thread uses these without the lock.
  std::atomic<std::optional<Shortage>> shed_for;
  std::atomic<bool> is_on_thread = false;
  std::atomic<std::uint32_t> idle_ticks = 0;  // In which it could have run, since it last did.
  std::optional<MemoryBudget::Mark> mark;
  bool is_starting = false;
  bool needs_slot = false;
  std::uint32_t slices = 0;
  std::uint32_t slices_in_a_row = 0;
};

Admission::Admission(const AdmissionLimits& limits, MemoryGauge& gauge, TimeSource clock)
    : limits_(limits), clock_(clock), budget_(limits.memory, gauge, clock), last_request_(clock()) {}

Admission::Ticket* Admission::enter(bridge::Claim claim, const bridge::Peer* probe, bridge::Waker waker) {
  auto ticket = std::make_unique<Ticket>();
  ticket->claim = claim;
  ticket->waker = waker;
  if (probe != nullptr) ticket->probe_peer = std::to_array(probe->octets);
  return ticket.release();
}

Answer Admission::admit(Ticket* ticket, bridge::Grant* grant) {
  const std::scoped_lock lock(mutex_);
  if (ticket->state == Ticket::State::New) {
    note_activity();
    if (!try_on_arrival(*ticket) && !join_line(*ticket)) return refuse(*ticket);
  }
  if (ticket->state == Ticket::State::Refused) return overloaded(Shortage::QueueFull);
  if (ticket->state == Ticket::State::Queued) {
    const Duration left = ticket->since + limits_.queue_timeout - clock_();
    if (left.count() > 0) return answer(Verdict::Wait, left);
    leave_line(*ticket);
    ticket->state = Ticket::State::TimedOut;
  }
  if (ticket->state != Ticket::State::Offered) return overloaded(Shortage::QueueTimeout);
  ticket->state = Ticket::State::Served;
  ticket->is_starting = true;
  ticket->needs_slot = ticket->account->idle_instance == nullptr;
  *grant = {.account = ticket->account,
            .idle_instance = std::exchange(ticket->account->idle_instance, nullptr),
            .is_metered = budget_.is_metered(),
            .largest_random = budget_.safe_step()};
  return answer(Verdict::Granted);
}

Answer Admission::resume(Ticket* ticket) {
  if (const std::optional<Shortage> shortage = ticket->shed_for) return overloaded(*shortage);
  if (must_wait(*ticket)) {
    const std::scoped_lock lock(mutex_);
    if (must_wait(*ticket)) {
      if (!std::exchange(ticket->is_held_back, true)) held_back_.push_back(ticket);
      return answer(Verdict::Wait);
    }
  }
  ++ticket->slices;
  if (!has_run_.load(std::memory_order_relaxed)) has_run_.store(true, std::memory_order_relaxed);
  ticket->is_on_thread.store(true, std::memory_order_relaxed);
  if (!budget_.is_metered()) return answer(Verdict::Granted);
  if (std::exchange(ticket->needs_slot, false)) {
    const std::scoped_lock lock(mutex_);
    budget_.prepare_slot(has_sleeper_);
  }
  ticket->idle_ticks.store(0, std::memory_order_relaxed);
  ticket->mark = budget_.mark();
  return answer(Verdict::Granted, is_tight_.load(std::memory_order_relaxed) ? kTightSlice : kUsualSlice);
}

void Admission::pause(Ticket* ticket, bool preempted) {
  const bool has_touched = ticket->mark && budget_.has_touched(*ticket->mark);
  ticket->slices_in_a_row = preempted ? ticket->slices_in_a_row + 1 : 0;
  if (!ticket->mark || (!has_touched && !ticket->is_starting && finisher_ != ticket)) {
    ticket->is_on_thread.store(false, std::memory_order_relaxed);
    return;
  }
  const std::scoped_lock lock(mutex_);
  Share& share = ticket->account->memory;
  const bool took_unasked = has_touched && budget_.charge_touches(share, *ticket->mark);
  ticket->is_on_thread.store(false, std::memory_order_relaxed);
  if (!preempted) budget_.note_wait(share);
  ticket->is_starting = ticket->is_starting && preempted && share.expected > 0;
  is_tight_ = budget_.is_tight();
  if (has_touched || !ticket->quiet_ticks) ticket->quiet_ticks = 0;
  if (took_unasked)
    relieve({budget_.shedding_line_for(share, !probes_.empty()), [](const Share& each) { return each.unasked; }});

  const bool may_finish = preempted && ticket->slices_in_a_row < kSlicesToFinish;
  if (finisher_ == ticket && !may_finish) end_finishing();
  if (finisher_ == nullptr && may_finish && budget_.is_full()) finisher_ = ticket;
  serve_waiting();
}

Answer Admission::grow(Ticket* ticket, std::uint64_t current, std::uint64_t bytes) {
  if (budget_.is_initial(current, bytes)) return answer(Verdict::Granted);
  const bool has_touched = ticket->mark && budget_.has_touched(*ticket->mark);
  const std::scoped_lock lock(mutex_);
  Share& share = ticket->account->memory;
  if (has_touched) budget_.charge_touches(share, *ticket->mark);

  using Growth = MemoryBudget::Growth;
  Growth growth = budget_.grow(share, bytes, has_probes_place(*ticket));
  if (growth == Growth::NoRoomNow && !free_spare_room() && served_ == 1) {
    // Only the buffers of connections that are closing could still make room.
    if (grower_ == ticket && clock_() - ticket->since >= kBetweenLooks) growth = Growth::TooLarge;
  }
  if (growth == Growth::NoRoomNow) {
    if (grower_ != ticket) budget_.learn(share.size() + bytes - std::min(share.size(), ticket->size_at_start));
    if (grower_ == nullptr) {
      grower_ = ticket;
      ticket->since = clock_();
    }
    const Duration left = ticket->since + limits_.queue_timeout - clock_();
    if (grower_ == ticket && left.count() > 0) return answer(Verdict::Wait, std::min(left, kBetweenLooks));
  }
  if (ticket->mark) ticket->mark->resident = budget_.mark().resident;  // Pages may have been given back for it.
  if (grower_ == ticket) {
    grower_ = nullptr;
    serve_waiting();
  }
  if (growth == Growth::NoRoomNow) return overloaded(Shortage::Memory);
  return answer(growth == Growth::Granted ? Verdict::Granted : Verdict::TooLarge);
}

std::uint64_t Admission::largest_copy() {
  const std::scoped_lock lock(mutex_);
  // A guest on another thread may be doing the same.
  return served_ > 1 ? std::max(budget_.room_for_a_step() / 2, budget_.safe_step()) : budget_.room_for_a_step();
}

bool Admission::has_spare_memory() {
  const std::scoped_lock lock(mutex_);
  budget_.measure();
  return !budget_.is_full();
}

void Admission::abandon(Ticket* ticket) {
  const std::scoped_lock lock(mutex_);
  if (ticket->account == nullptr || std::exchange(ticket->is_abandoned, true)) return;
  ++abandoned_;
  serve_waiting();
}

void Admission::leave(Ticket* ticket) {
  const std::unique_ptr<Ticket> owner(ticket);
  const std::scoped_lock lock(mutex_);
  if (ticket->state == Ticket::State::Queued) leave_line(*ticket);
  if (ticket->state != Ticket::State::Offered && ticket->state != Ticket::State::Served) return;

  if (Account* const account = ticket->account) {
    detach(*account);
    if (ticket->state == Ticket::State::Offered && account->idle_instance != nullptr) {
      account->idle_since = clock_();
      idle_.push_back(account);
    } else if (ticket->state == Ticket::State::Offered) {
      close_account(account);
    }
  }
  --served_;
  last_activity_ = clock_();
  if (!ticket->probe_peer) last_request_ = last_activity_;
  if (grower_ != nullptr) wake(grower_->waker);
  serve_waiting();
}

bool Admission::keep(Account* account, bridge::Object instance) {
  if (++account->requests >= limits_.requests_per_instance.at(account->handler)) return false;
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

void Admission::retire(Account* account) {
  const std::scoped_lock lock(mutex_);
  detach(*account);
  close_account(account);
  if (grower_ != nullptr) wake(grower_->waker);
  serve_waiting();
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

std::uint64_t Admission::tick() {
  const std::scoped_lock lock(mutex_);
  const Time now = clock_();
  budget_.measure();
  if (holds_back_ && now - holds_back_since_ >= kLongestHoldBack) stop_holding_back();
  watch_guests();
  // No guest's touches explain this much, so the limit has been lowered, or something else has grown.
  relieve({budget_.shedding_line(!probes_.empty()), [](const Share& each) { return each.size(); }});
  serve_waiting();
  const bool has_run = has_run_.exchange(false);
  if (has_run) last_run_ = now;
  watch_lap(now, has_run);
  is_tight_ = budget_.is_tight();
  return count_of(is_tight_ && now - last_run_ < kStaysTight ? kTightSlice : Duration::max());
}

AdmissionStatistics Admission::statistics() {
  const std::scoped_lock lock(mutex_);
  budget_.measure();
  return {.in_flight = served_,
          .queued = static_cast<std::uint32_t>(queue_.size() + waiting_probes_.size() + waiting_chained_.size()),
          .instances = instances_,
          .memory_used = budget_.used(),
          .memory_limit = budget_.limit()};
}

// Clients that ask again at once would otherwise have the threads do little but refuse them. The delay is short, since
// a probe may be waiting to connect behind them.
Answer Admission::refuse(Ticket& ticket) {
  ticket.state = Ticket::State::Refused;
  const Time now = clock_();
  if (now >= end_of_refusals_) {
    end_of_refusals_ = now + kRoundOfRefusals;
    refusals_ = 0;
  }
  if (++refusals_ <= kPromptRefusals) return overloaded(Shortage::QueueFull);
  return answer(Verdict::Wait, end_of_refusals_ - now);
}

bool Admission::join_line(Ticket& ticket) {
  const bool waits_as_probe =
      ticket.probe_peer && waiting_probes_.size() < kMostWaitingProbes &&
      std::ranges::count(waiting_probes_, ticket.probe_peer, &Ticket::probe_peer) < kMostWaitingProbesOfAPeer;
  // Requests that only lack a thread could have had the free places.
  const std::size_t free_places =
      queue_waits_for_lap_ ? limits_.instances - std::min(served_.load(), limits_.instances) : 0;
  Line& line = ticket.claim.depth > 0 ? waiting_chained_ : waits_as_probe ? waiting_probes_ : queue_;
  if (&line == &queue_ && line.size() >= limits_.queue_length + free_places) return false;
  if (&line == &waiting_chained_ && line.size() >= limits_.queue_length + limits_.instances) return false;
  const auto is_as_deep = [&](const Ticket* other) { return other->claim.depth >= ticket.claim.depth; };
  ticket.state = Ticket::State::Queued;
  ticket.line = &line;
  ticket.place = line.insert(std::find_if(line.rbegin(), line.rend(), is_as_deep).base(), &ticket);
  ticket.since = clock_();
  if (ticket.line->size() == 1) wake(sweeper_);
  return true;
}

void Admission::leave_line(Ticket& ticket) { std::exchange(ticket.line, nullptr)->erase(ticket.place); }

bool Admission::try_on_arrival(Ticket& ticket) {
  if (ticket.claim.depth > 0) {
    const bool is_first = waiting_chained_.empty() || waiting_chained_.front()->claim.depth < ticket.claim.depth;
    return is_first && try_to_start_chained(ticket);
  }
  return (queue_.empty() && waiting_chained_.empty() && try_to_start(ticket)) || try_to_start_probe(ticket);
}

bool Admission::try_to_start(Ticket& ticket) {
  const bool waited_for_lap = std::exchange(queue_waits_for_lap_, false) && !queue_.empty();
  if (grower_ != nullptr && clock_() - grower_->since < kGrowersPrecedence) return false;
  if (served_ >= limits_.instances || !has_instance_for(ticket, limits_.instances)) {
    shed_abandoned();
    return false;
  }
  const MemoryBudget::Room room = budget_.room_to_start(served_ == 0);
  if (room == MemoryBudget::Room::Short) {
    free_spare_room();
    return false;
  }
  queue_waits_for_lap_ = waited_for_lap || lap_is_late_;
  if (room != MemoryBudget::Room::Enough || lap_is_late_) return false;
  offer(ticket);
  return true;
}

bool Admission::try_to_start_probe(Ticket& ticket) {
  if (!ticket.probe_peer) return false;
  const auto own = std::ranges::find(probes_, ticket.probe_peer, &Ticket::probe_peer);
  if (own != probes_.end() || probes_.size() >= kProbePlaces) {
    Ticket& holder = own != probes_.end() ? **own : *probes_.front();
    const Duration allowed = own != probes_.end() ? kProbeYieldsToItsPeer : kProbeYieldsToOthers;
    if (clock_() - holder.placed_at >= allowed) shed(holder, Shortage::SlowProbe);
    return false;
  }
  if (!budget_.has_room_for_probe() || !has_instance_for(ticket, limits_.most_instances())) return false;
  ticket.placed_at = clock_();
  probes_.push_back(&ticket);
  offer(ticket);
  return true;
}

bool Admission::try_to_start_chained(Ticket& ticket) {
  if (try_to_start(ticket)) return true;
  const auto as_deep = std::span(running_at_depth_).subspan(ticket.claim.depth);
  if (std::ranges::any_of(as_deep, std::identity()) || !has_instance_for(ticket, limits_.most_instances()))
    return false;
  offer(ticket);
  return true;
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

void Admission::offer(Ticket& ticket) {
  if (const auto idle = latest_idle_for(ticket); idle != idle_.rend()) {
    ticket.account = *idle;
    idle_.erase(std::next(idle).base());
  } else {
    ticket.account = new Account{.memory = {}, .handler = ticket.claim.handler};
    ++instances_;
  }
  ++running_at_depth_.at(ticket.claim.depth);
  ticket.account->ticket = &ticket;
  ticket.size_at_start = ticket.account->memory.size();
  ticket.index = running_.size();
  running_.push_back(&ticket);
  budget_.start(ticket.account->memory);
  ticket.state = Ticket::State::Offered;
  ++served_;
  if (ticket.line != nullptr) {
    leave_line(ticket);
    wake(ticket.waker);
  }
}

void Admission::detach(Account& account) {
  Ticket* const ticket = std::exchange(account.ticket, nullptr);
  if (ticket == nullptr) return;
  ticket->account = nullptr;
  running_.back()->index = ticket->index;
  running_[ticket->index] = running_.back();
  running_.pop_back();
  --running_at_depth_.at(ticket->claim.depth);
  std::erase(probes_, ticket);
  if (ticket->is_held_back) std::erase(held_back_, ticket);
  if (ticket->is_abandoned) --abandoned_;
  if (grower_ == ticket) grower_ = nullptr;
  if (finisher_ == ticket) end_finishing();
  budget_.settle(account.memory);
  budget_.learn(account.memory.size() - std::min(account.memory.size(), ticket->size_at_start));
}

void Admission::close_account(Account* account) {
  const std::unique_ptr<Account> owner(account);
  budget_.release(account->memory, account->is_leaving);
  --instances_;
  if (!account->is_leaving || --leaving_ > 0) return;
  // A guest that ran between two steps could take more than each frees.
  if (holds_back_ && !take_step(holds_back_for_)) stop_holding_back();
}

void Admission::serve_waiting() {
  for (auto next = waiting_probes_.begin(); next != waiting_probes_.end();) {
    Ticket& probe = **next++;
    if (!try_to_start(probe)) try_to_start_probe(probe);
  }
  while (!waiting_chained_.empty() && try_to_start_chained(*waiting_chained_.front())) continue;
  while (waiting_chained_.empty() && !queue_.empty() && try_to_start(*queue_.front())) continue;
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

void Admission::watch_guests() {
  has_sleeper_ = false;
  for (Ticket* const each : running_) {
    if (!each->quiet_ticks) continue;
    if (++*each->quiet_ticks == kTicksToSettle) budget_.settle(each->account->memory);
    if (!guests_part_of_lap_ && !each->is_held_back && !each->is_on_thread) ++each->idle_ticks;
    has_sleeper_ = has_sleeper_ || each->idle_ticks >= kTicksToFallAsleep;
  }
}

// Guests' time is sampled. The rest does not count, or clients that ask again at each refusal could keep all from
// running.
void Admission::watch_lap(Time now, bool has_run) {
  const Duration since_tick = now - std::exchange(last_tick_, now);
  if (guests_part_of_lap_) {
    const auto is_on_thread = [](const Ticket* each) { return each->is_on_thread.load(std::memory_order_relaxed); };
    if (std::ranges::any_of(running_, is_on_thread)) *guests_part_of_lap_ += since_tick;
    lap_is_late_ = *guests_part_of_lap_ >= kGuestsPartOfALap;
  } else if (has_run) {
    guests_part_of_lap_ = Duration();
    wake(sweeper_);
  }
}

bool Admission::must_wait(const Ticket& ticket) const {
  if (holds_back_) return true;
  if (ticket.probe_peer && ticket.slices < kSlicesOfAProbe) return false;
  return lap_is_late_ || (finisher_ != nullptr && finisher_ != &ticket);
}

bool Admission::has_probes_place(const Ticket& ticket) const { return std::ranges::count(probes_, &ticket) > 0; }

// Frees what nobody waits for. Tells whether some instance is on its way out.
bool Admission::free_spare_room() {
  give_up_idle();
  shed_abandoned();
  return leaving_ > 0;
}

void Admission::shed_abandoned() {
  if (leaving_ > 0 || abandoned_ == 0) return;
  shed(**std::ranges::find_if(running_, &Ticket::is_abandoned), Shortage::Abandoned);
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

void Admission::relieve(Excess excess) {
  if (holds_back_ || !take_step(excess)) return;
  holds_back_for_ = excess;
  holds_back_ = true;
}

// One step at a time, since only a measurement can tell how much a step has freed. Tells whether one is under way.
bool Admission::take_step(Excess excess) {
  const auto [line, blame] = excess;
  if (!budget_.may_exceed(line)) return false;
  std::uint64_t uncertain = 0;
  Ticket* culprit = nullptr;
  for (Ticket* const each : running_) {
    const Share& share = each->account->memory;
    if (each->is_on_thread.load(std::memory_order_relaxed)) uncertain += share.promised;
    if (each->state != Ticket::State::Served || each->account->is_leaving) continue;
    if (has_probes_place(*each) && budget_.is_small(share.size())) continue;
    if (blame(share) > (culprit != nullptr ? blame(culprit->account->memory) : 0)) culprit = each;
  }
  if (!budget_.exceeds(line, uncertain)) return false;
  if (!free_spare_room() && culprit != nullptr) shed(*culprit, Shortage::Memory);
  holds_back_since_ = clock_();
  return leaving_ > 0;
}

void Admission::shed(Ticket& ticket, Shortage shortage) {
  if (ticket.state != Ticket::State::Served || std::exchange(ticket.account->is_leaving, true)) return;
  ++leaving_;
  ticket.shed_for = shortage;
  wake(ticket.waker);
}

void Admission::stop_holding_back() {
  if (holds_back_.exchange(false)) wake_held_back();
}

void Admission::end_finishing() {
  finisher_ = nullptr;
  wake_held_back();
}

void Admission::wake_held_back() {
  for (Ticket* const each : held_back_) {
    each->is_held_back = false;
    wake(each->waker);
  }
  held_back_.clear();
}

}  // namespace wherry
