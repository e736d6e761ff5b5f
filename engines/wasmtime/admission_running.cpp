// Admission of guests that run: their time slices, their growth, and who is shed.
#include <algorithm>
#include <utility>

#include "admission.h"
#include "admission_records.h"

namespace wherry {
namespace {

using bridge::Answer;
using bridge::Shortage;
using bridge::Verdict;
using Share = MemoryBudget::Share;

constexpr Duration kLongestHoldBack{500};
constexpr std::uint32_t kTicksToSettle = 100;
constexpr std::uint32_t kSlicesToFinish = 50;
constexpr std::uint32_t kTicksToFallAsleep = 2;
constexpr Duration kGuestsPartOfALap{20};
constexpr Duration kTightSlice{1};
constexpr Duration kStaysTight{100};           // After a guest last ran.
constexpr std::uint32_t kSlicesOfAProbe = 50;  // After which it waits for a thread like any other guest.

}  // namespace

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

Answer Admission::reserve(Ticket* ticket, std::uint64_t bytes) {
  // Growth from nothing would pass for an initial memory, which is not charged.
  const Answer granted = grow(ticket, 1, bytes);
  if (granted.verdict == Verdict::Granted) ticket->account->reserved += bytes;
  return granted;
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
