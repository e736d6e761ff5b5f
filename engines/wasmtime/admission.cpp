// Admission of requests: their lines, and the places that they are given.
#include "admission.h"

#include <algorithm>
#include <functional>
#include <memory>
#include <span>
#include <utility>

#include "admission_records.h"

namespace wherry {
namespace {

using bridge::Answer;
using bridge::Shortage;
using bridge::Verdict;

constexpr Duration kGrowersPrecedence{1000};
constexpr Duration kRoundOfRefusals{25};
constexpr std::uint32_t kPromptRefusals = 32;

// kubelet gives a probe one second by default. Its probes of one pod may overlap, and must not end each other.
constexpr Duration kProbeYieldsToOthers{500};
constexpr Duration kProbeYieldsToItsPeer{5000};
constexpr std::size_t kMostWaitingProbes = 16;
constexpr std::ptrdiff_t kMostWaitingProbesOfAPeer = 3;

}  // namespace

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

void Admission::retire(Account* account) {
  const std::scoped_lock lock(mutex_);
  detach(*account);
  close_account(account);
  if (grower_ != nullptr) wake(grower_->waker);
  serve_waiting();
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

}  // namespace wherry
