// Says when a request may start, on which instance, whether that instance may grow, and which must go when room is
// short. Safe to use from several threads. It never blocks: an answer may be to wait, and to ask again when woken or
// after a time.
//
// - No more than `instances` requests are served at once, and no more instances exist, idle ones included.
// - Requests start in the order of their arrival. For a second, an instance that waits for memory comes before them.
// - Only one instance waits for memory, since two could each be waiting for the other's.
// - Probes have kProbePlaces beyond all that, one for each peer. A slow one loses its place to the next.
// - A guest's call to its own server goes before every shallower request, since its caller holds room until it ends.
// One
//   at each depth has a place beyond the limits, or callers could fill the server and wait for ever.
// - When room is short, idle instances go first, and then guests whose clients have left. If memory is still over its
//   ceiling, the guest that took the most without asking goes, and no guest runs until enough have gone.
// - A server without instances rests once it has had only probes for kRestAfter, and again after each probe.
// - While memory is full, guests take turns of up to 50 slices, so that one ends and frees its memory before the rest
//   have all taken more.
// - Guests share their threads with the sockets. A lap is the time that those take to run all that is ready and look at
//   the sockets again, which the sweeper reports. Once guests have had their part of a lap, it is late, and all but
//   probes wait for its end. So however many want to run, a probe is read and answered, and the others' waiting is done
//   in the queue.
#pragma once

#include <array>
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

inline constexpr std::uint32_t kProbePlaces = 2;
inline constexpr std::uint32_t kDeepestChain = 16;
inline constexpr Duration kUsualSlice{5};
inline constexpr Duration kRestAfter{30'000};

struct AdmissionLimits {
  std::uint32_t instances = 1;
  std::vector<std::uint32_t> requests_per_instance{1};  // For each handler.
  std::uint32_t queue_length = 0;
  Duration queue_timeout{};  // Also for an instance that waits to grow.
  Duration idle_timeout{};
  MemoryLimits memory{};
  std::uint32_t deepest_chain = 0;  // Up to kDeepestChain.

  std::uint32_t most_instances() const { return instances + kProbePlaces + deepest_chain; }
};

struct AdmissionStatistics {
  std::uint32_t in_flight = 0;
  std::uint32_t queued = 0;
  std::uint32_t instances = 0;
  std::uint64_t memory_used = 0;
  std::optional<std::uint64_t> memory_limit;
};

struct AdmissionAccount;
struct AdmissionTicket;

class Admission {
 public:
  using Ticket = AdmissionTicket;    // A request, from enter() to leave().
  using Account = AdmissionAccount;  // An instance, from its first grant to retire().

  Admission(const AdmissionLimits& limits, MemoryGauge& gauge, TimeSource clock = steady_time);

  // `probe` is the peer of a probe, and null for any other request. The waker serves until leave().
  Ticket* enter(bridge::Claim claim, const bridge::Peer* probe, bridge::Waker waker);

  // If it is granted, the grant's account and instance are the caller's until it calls keep() or retire().
  bridge::Answer admit(Ticket* ticket, bridge::Grant* grant);

  // Before and after each stretch that the ticket's guest runs on a thread. If it is overloaded, retire the instance.
  bridge::Answer resume(Ticket* ticket);
  void pause(Ticket* ticket, bool preempted);

  // While the guest runs, for a memory or a table that has `current` bytes.
  bridge::Answer grow(Ticket* ticket, std::uint64_t current, std::uint64_t bytes);

  // The same for what the host holds for the guest, such as a store's reply. It stays charged to the instance.
  bridge::Answer reserve(Ticket* ticket, std::uint64_t bytes);

  // The most that a guest may have the host copy in one call, until its next slice.
  std::uint64_t largest_copy();

  // Whether there is memory for a buffer that the server can do without.
  bool has_spare_memory();

  // The client has left, and the guest runs on.
  void abandon(Ticket* ticket);

  // At any stage.
  void leave(Ticket* ticket);

  // Offers an instance that has finished a request. If it is kept, a later grant or sweep hands it back.
  bool keep(Account* account, bridge::Object instance);

  // The instance is gone.
  void retire(Account* account);

  // Hands back an idle instance that is too old, or whose memory is wanted. It also gives a burst's pages back. Call it
  // only after a look at the sockets, since it ends the lap.
  bridge::Sweep sweep(bridge::Waker waker);

  // Has the sweeper drop every instance that is idle now.
  void drop_idle_instances();

  // Call it at the end of each time slice while the server is busy. It returns the next one's most milliseconds.
  std::uint64_t tick();

  bool is_busy() const { return served_ > 0; }
  AdmissionStatistics statistics();

 private:
  using Line = std::list<Ticket*>;

  // Use of memory above `line`, and how much of it each guest is to blame for.
  struct Excess {
    std::uint64_t line = 0;
    std::uint64_t (*blame)(const MemoryBudget::Share&) = nullptr;
  };

  bridge::Answer refuse(Ticket& ticket);
  bool join_line(Ticket& ticket);
  void leave_line(Ticket& ticket);
  bool try_to_start(Ticket& ticket);
  bool try_to_start_probe(Ticket& ticket);
  bool try_to_start_chained(Ticket& ticket);
  bool try_on_arrival(Ticket& ticket);
  bool has_instance_for(const Ticket& ticket, std::uint32_t most_instances);
  std::deque<Account*>::reverse_iterator latest_idle_for(const Ticket& ticket);
  void offer(Ticket& ticket);
  void detach(Account& account);
  void close_account(Account* account);
  void serve_waiting();
  void note_activity();
  Duration keep_house(Time now);
  Duration rest_when_due(Time now);
  void watch_guests();
  void watch_lap(Time now, bool has_run);
  bool must_wait(const Ticket& ticket) const;
  bool has_probes_place(const Ticket& ticket) const;

  bool free_spare_room();
  void give_up_idle(std::size_t most = SIZE_MAX);
  void shed_abandoned();
  void relieve(Excess excess);
  bool take_step(Excess excess);
  void shed(Ticket& ticket, bridge::Shortage shortage);
  void stop_holding_back();
  void end_finishing();
  void wake_held_back();

  const AdmissionLimits limits_;
  const TimeSource clock_;

  std::mutex mutex_;
  MemoryBudget budget_;
  std::atomic<std::uint32_t> served_ = 0;
  std::uint32_t instances_ = 0;
  Line queue_;
  Line waiting_probes_;
  Line waiting_chained_;  // The deepest is first.
  std::array<std::uint32_t, kDeepestChain + 1> running_at_depth_{};
  std::vector<Ticket*> running_;  // Those that have an instance.
  std::vector<Ticket*> probes_;   // Those in the probes' places.
  Ticket* grower_ = nullptr;
  std::uint32_t abandoned_ = 0;  // Of those that are running.
  std::uint32_t leaving_ = 0;    // Instances that were given up or shed, and are not gone yet.
  std::atomic<bool> holds_back_ = false;
  Excess holds_back_for_;
  Time holds_back_since_{};
  std::atomic<Ticket*> finisher_ = nullptr;
  std::atomic<bool> has_run_ = false;  // Since the last tick.
  Time last_run_{};
  std::atomic<bool> is_tight_ = false;
  std::vector<Ticket*> held_back_;              // The longest held is first.
  std::optional<Duration> guests_part_of_lap_;  // Unset while no lap is being timed.
  Time last_tick_{};
  std::atomic<bool> lap_is_late_ = false;
  bool queue_waits_for_lap_ = false;  // And not for room.
  bool has_sleeper_ = false;
  std::uint32_t refusals_ = 0;  // In the round that ends then.
  Time end_of_refusals_{};
  std::deque<Account*> idle_;  // The oldest is first.
  std::vector<Account*> given_up_;
  bridge::Waker sweeper_{};
  std::uint32_t tidyings_due_ = 0;
  Time next_tidying_{};
  Time last_request_;  // That was no probe.
  Time last_activity_{};
  bool is_resting_ = false;
};

}  // namespace wherry
