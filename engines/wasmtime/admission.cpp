#include "admission.h"

#include <memory>
#include <utility>

namespace wherry {
namespace {

using bridge::Answer;
using bridge::Verdict;

void wake(const bridge::Waker& waker) {
  if (waker.wake != nullptr) waker.wake(waker.object);
}

Answer answer(Verdict verdict, Duration wait = {}) { return {verdict, count_of(wait)}; }

}  // namespace

struct Admission::Account {
  MemoryBudget::Share memory;
  std::uint32_t requests = 0;
  bridge::Object idle_instance = nullptr;
  Time idle_since{};
};

struct Admission::Ticket {
  // A ticket is Offered between getting its place and asking again.
  enum class State : std::uint8_t { New, Queued, Offered, Served, Refused };

  State state = State::New;
  std::list<Ticket*>::iterator place;  // While it is Queued.
  Account* account = nullptr;
  bridge::Waker waker{};
  Time deadline{};  // Of its wait in the queue, or for growth.
};

Admission::Admission(const AdmissionLimits& limits, TimeSource clock)
    : limits_(limits), clock_(clock), budget_(limits.memory) {}

Admission::Ticket* Admission::enter() { return new Ticket; }

Answer Admission::admit(Ticket* ticket, bridge::Waker waker, bridge::Grant* grant) {
  const std::scoped_lock lock(mutex_);
  ticket->waker = waker;
  if (ticket->state == Ticket::State::New && !(queue_.empty() && try_to_start(*ticket))) {
    if (queue_.size() >= limits_.queue_length) return answer(Verdict::Overloaded);
    ticket->state = Ticket::State::Queued;
    ticket->place = queue_.insert(queue_.end(), ticket);
    ticket->deadline = clock_() + limits_.queue_timeout;
  }
  if (ticket->state == Ticket::State::Queued) {
    if (const Duration left = ticket->deadline - clock_(); left.count() > 0) return answer(Verdict::Wait, left);
    queue_.erase(ticket->place);
    ticket->state = Ticket::State::Refused;
  }
  if (ticket->state != Ticket::State::Offered) return answer(Verdict::Overloaded);
  ticket->state = Ticket::State::Served;
  *grant = {.account = ticket->account, .idle_instance = std::exchange(ticket->account->idle_instance, nullptr)};
  return answer(Verdict::Granted);
}

Answer Admission::grow(Ticket* ticket, std::uint64_t bytes, bridge::Waker waker) {
  const std::scoped_lock lock(mutex_);
  const MemoryBudget::Growth growth = budget_.grow(ticket->account->memory, bytes);
  if (growth == MemoryBudget::Growth::NoRoomNow) {
    give_up_idle();
    if (grower_ == nullptr) {
      grower_ = ticket;
      ticket->deadline = clock_() + limits_.queue_timeout;
    }
    ticket->waker = waker;
    const Duration left = ticket->deadline - clock_();
    if (grower_ == ticket && left.count() > 0) return answer(Verdict::Wait, left);
  }
  if (grower_ == ticket) {
    grower_ = nullptr;
    serve_waiting();
  }
  if (growth == MemoryBudget::Growth::NoRoomNow) return answer(Verdict::Overloaded);
  return answer(growth == MemoryBudget::Growth::Granted ? Verdict::Granted : Verdict::TooLarge);
}

void Admission::leave(Ticket* ticket) {
  const std::unique_ptr<Ticket> owner(ticket);
  const std::scoped_lock lock(mutex_);
  if (ticket->state == Ticket::State::Queued) queue_.erase(ticket->place);
  if (ticket->state != Ticket::State::Offered && ticket->state != Ticket::State::Served) return;

  if (ticket->state == Ticket::State::Offered && ticket->account->idle_instance != nullptr) {
    ticket->account->idle_since = clock_();
    idle_.push_back(ticket->account);
  } else if (ticket->state == Ticket::State::Offered) {
    close_account(ticket->account);
  }
  if (grower_ == ticket) grower_ = nullptr;
  --served_;
  budget_.release_request();
  serve_waiting();
}

bool Admission::keep(Account* account, bridge::Object instance) {
  if (++account->requests >= limits_.requests_per_instance) return false;
  const std::scoped_lock lock(mutex_);
  account->idle_instance = instance;
  account->idle_since = clock_();
  idle_.push_back(account);
  serve_waiting();
  return true;
}

void Admission::retire(Account* account) {
  const std::scoped_lock lock(mutex_);
  if (grower_ != nullptr && grower_->account == account) grower_ = nullptr;
  close_account(account);
  serve_waiting();
}

bridge::Sweep Admission::sweep(bridge::Waker waker) {
  const std::scoped_lock lock(mutex_);
  sweeper_ = waker;
  const Time now = clock_();
  for (; !idle_.empty() && now - idle_.front()->idle_since >= limits_.idle_timeout; idle_.pop_front()) {
    given_up_.push_back(idle_.front());
  }
  if (given_up_.empty()) {
    const Duration age = idle_.empty() ? Duration() : now - idle_.front()->idle_since;
    return {nullptr, count_of(limits_.idle_timeout - age)};
  }
  Account* const account = given_up_.back();
  given_up_.pop_back();
  return {std::exchange(account->idle_instance, nullptr), 0};
}

bool Admission::try_to_start(Ticket& ticket) {
  if (grower_ != nullptr || served_ >= limits_.instances) return false;
  ticket.account = find_instance();
  if (ticket.account == nullptr) {
    give_up_idle();
    return false;
  }
  ticket.state = Ticket::State::Offered;
  ++served_;
  return true;
}

// It reserves the request's memory too. The latest idle instance is preferred, so that the others grow old.
Admission::Account* Admission::find_instance() {
  if (!idle_.empty()) {
    if (!budget_.reserve_request()) return nullptr;
    Account* const latest = idle_.back();
    idle_.pop_back();
    return latest;
  }
  if (instances_ >= limits_.instances) return nullptr;
  const std::optional<MemoryBudget::Share> share = budget_.reserve_request_and_instance();
  if (!share) return nullptr;
  ++instances_;
  return new Account{.memory = *share};
}

void Admission::serve_waiting() {
  if (grower_ != nullptr) {
    give_up_idle();
    wake(grower_->waker);
  }
  for (; !queue_.empty() && try_to_start(*queue_.front()); queue_.pop_front()) wake(queue_.front()->waker);
}

void Admission::give_up_idle() {
  if (idle_.empty()) return;
  given_up_.insert(given_up_.end(), idle_.begin(), idle_.end());
  idle_.clear();
  wake(sweeper_);
}

void Admission::close_account(Account* account) {
  const std::unique_ptr<Account> owner(account);
  budget_.release(account->memory);
  --instances_;
}

}  // namespace wherry
