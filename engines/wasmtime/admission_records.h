// What the three files of Admission share.
#pragma once

#include <array>
#include <atomic>
#include <list>
#include <optional>

#include "bridge.h"
#include "clock.h"
#include "memory_budget.h"

namespace wherry {

inline constexpr Duration kBetweenLooks{
    100};  // At memory that something waits for, since nothing reports that it is free.

inline void wake(const bridge::Waker& waker) {
  if (waker.wake != nullptr) waker.wake(waker.object);
}

inline bridge::Answer answer(bridge::Verdict verdict, Duration wait = {}) {
  return {verdict, bridge::Shortage::Memory, count_of(wait)};
}

inline bridge::Answer overloaded(bridge::Shortage shortage) { return {bridge::Verdict::Overloaded, shortage, 0}; }

struct AdmissionTicket;

struct AdmissionAccount {
  MemoryBudget::Share memory;
  std::uint32_t handler = 0;
  AdmissionTicket* ticket = nullptr;  // While it serves one.
  std::uint32_t requests = 0;
  std::atomic<std::uint64_t> reserved = 0;  // For the host.
  bool is_leaving = false;
  bridge::Object idle_instance = nullptr;
  Time idle_since{};
};

struct AdmissionTicket {
  using Line = std::list<AdmissionTicket*>;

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

  AdmissionAccount* account = nullptr;  // These three while it has an instance.
  std::size_t index = 0;                // In `running_`.
  std::uint64_t size_at_start = 0;
  bool is_abandoned = false;
  bool is_held_back = false;
  std::optional<std::uint32_t> quiet_ticks;  // Since it last took memory. Unset before it has run.

  // Its own thread uses these without the lock.
  std::atomic<std::optional<bridge::Shortage>> shed_for;
  std::atomic<bool> is_on_thread = false;
  std::atomic<std::uint32_t> idle_ticks = 0;  // In which it could have run, since it last did.
  std::optional<MemoryBudget::Mark> mark;
  bool is_starting = false;
  bool needs_slot = false;
  std::uint32_t slices = 0;
  std::uint32_t slices_in_a_row = 0;
};

}  // namespace wherry
