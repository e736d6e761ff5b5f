#include "compile/queue.h"

#include "sys/deadline.h"

namespace wherry {
namespace {

// Slots come first in the lock file, then the byte that waited compiles share, then the lines. A ticket is the time of
// arrival in microseconds, so whoever holds an earlier byte of a line came before.
constexpr std::uint64_t kSlotsSpan = std::uint64_t{1} << 40;
constexpr std::uint64_t kHurriedByte = std::uint64_t{1} << 50;
constexpr std::uint64_t kLineSpan = std::uint64_t{1} << 54;

}  // namespace

std::uint64_t Place::slot_byte(Held slot) { return (static_cast<std::uint64_t>(slot.lane) * kSlotsSpan) + slot.number; }

std::uint64_t Place::line_byte(Held ticket) {
  return ((static_cast<std::uint64_t>(ticket.lane) + 1) * kLineSpan) + ticket.number;
}

Place::Place(CompileLocks locks, std::uint32_t jobs, Tier tier, std::uint64_t input_size)
    : locks_(std::move(locks)),
      jobs_(jobs),
      waited_lane_(tier == Tier::Quick ? Lane::Quick : Lane::Optimised),
      is_brief_(input_size <= kSmallSize) {}

Place::Verdict Place::advance(Demand demand, std::chrono::nanoseconds cpu_time) {
  demand_ = demand;
  if (cpu_time >= kBriefCpuTime) is_brief_ = false;
  const Verdict verdict = slot_ && !is_on_trial() ? make_way() : seek_slot();
  if (verdict == Verdict::Run && demand == Demand::Waited) {
    locks_.share(kHurriedByte);
  } else {
    locks_.unlock(kHurriedByte);
  }
  return verdict;
}

Place::Verdict Place::seek_slot() {
  const Lane lane = demand_ == Demand::Waited ? waited_lane_ : Lane::Background;
  if (is_first_in(lane) && take_slot(lane)) {
    leave_line();
    return Verdict::Run;
  }
  if (is_brief_ && (is_on_trial() || (demand_ == Demand::Waited && take_slot(Lane::Brief)))) return Verdict::Run;
  release_slot();
  return Verdict::Wait;
}

Place::Verdict Place::make_way() {
  const bool is_in_the_way = demand_ != Demand::Waited && slot_->lane != Lane::Background &&
                             locks_.do_others_hold(line_byte({slot_->lane, 0}), kLineSpan);
  return is_in_the_way && !take_slot(Lane::Background) && demand_ == Demand::None ? Verdict::GiveUp : Verdict::Run;
}

bool Place::is_first_in(Lane lane) {
  if (!ticket_ || ticket_->lane != lane) {
    leave_line();
    const auto now = std::chrono::duration_cast<std::chrono::microseconds>(Clock::now().time_since_epoch());
    Held ticket{lane, static_cast<std::uint64_t>(now.count())};
    while (!locks_.try_lock(line_byte(ticket))) ++ticket.number;
    ticket_ = ticket;
  }
  return !locks_.do_others_hold(line_byte({lane, 0}), ticket_->number);
}

bool Place::take_slot(Lane lane) {
  const std::uint64_t count = std::uint64_t{jobs_} * (lane == Lane::Brief ? kBriefSlotsPerJob : 1);
  for (Held slot{lane, 0}; slot.number < count; ++slot.number) {
    if (!locks_.try_lock(slot_byte(slot))) continue;
    release_slot();
    slot_ = slot;
    return true;
  }
  return false;
}

void Place::release_slot() {
  if (slot_) locks_.unlock(slot_byte(*slot_));
  slot_.reset();
}

void Place::leave_line() {
  if (ticket_) locks_.unlock(line_byte(*ticket_));
  ticket_.reset();
}

Priority Place::priority() const {
  if (demand_ != Demand::Waited) return Priority::Background;
  return is_brief_ ? Priority::Brief : Priority::Waited;
}

bool Place::is_node_hurried() const { return demand_ == Demand::Waited || locks_.do_others_hold(kHurriedByte); }

}  // namespace wherry
