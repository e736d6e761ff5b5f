// Says when a request may start, on which instance, and whether that instance may grow. Safe to use from several
// threads. It never blocks: an answer may be to wait, and to ask again when woken or after a time.
//
// - No more than `instances` requests are served at once, and no more instances exist, idle ones included.
// - Requests start in the order of their arrival. A running instance that waits for memory comes before all of them.
// - Only one instance waits for memory, since two could each be waiting for the other's.
// - Idle instances are given up as soon as anything lacks memory.
#pragma once

#include <atomic>
#include <cstdint>
#include <deque>
#include <list>
#include <mutex>
#include <vector>

#include "bridge.h"
#include "clock.h"
#include "memory_budget.h"

namespace wherry {

struct AdmissionLimits {
  std::uint32_t instances = 1;
  std::uint32_t requests_per_instance = 1;
  std::uint32_t queue_length = 0;
  Duration queue_timeout{};  // Also for an instance that waits to grow.
  Duration idle_timeout{};
  MemoryLimits memory{};
};

class Admission {
 public:
  struct Ticket;   // A request, from enter() to leave().
  struct Account;  // An instance, from its first grant to retire().

  explicit Admission(const AdmissionLimits& limits, TimeSource clock = steady_time);

  Ticket* enter();

  // If it is granted, the grant's account and instance are the caller's until it calls keep() or retire().
  bridge::Answer admit(Ticket* ticket, bridge::Waker waker, bridge::Grant* grant);

  // For the instance that the ticket was granted.
  bridge::Answer grow(Ticket* ticket, std::uint64_t bytes, bridge::Waker waker);

  // At any stage. The ticket's waker is not called afterwards.
  void leave(Ticket* ticket);

  // Offers an instance that has finished a request. If it is kept, a later grant or sweep hands it back.
  bool keep(Account* account, bridge::Object instance);

  // The instance is gone.
  void retire(Account* account);

  // Hands back an idle instance that is too old, or whose memory is wanted.
  bridge::Sweep sweep(bridge::Waker waker);

  bool limits_memory() const { return limits_.memory.total.has_value(); }
  bool is_busy() const { return served_ > 0; }

 private:
  bool try_to_start(Ticket& ticket);
  Account* find_instance();
  void serve_waiting();
  void give_up_idle();
  void close_account(Account* account);

  const AdmissionLimits limits_;
  const TimeSource clock_;

  std::mutex mutex_;
  MemoryBudget budget_;
  std::atomic<std::uint32_t> served_ = 0;
  std::uint32_t instances_ = 0;
  std::list<Ticket*> queue_;
  Ticket* grower_ = nullptr;
  std::deque<Account*> idle_;  // The oldest is first.
  std::vector<Account*> given_up_;
  bridge::Waker sweeper_{};
};

}  // namespace wherry
