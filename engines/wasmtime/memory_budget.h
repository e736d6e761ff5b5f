// Keeps the server under its container's memory limit, by what is really used. The caller does the locking.
//
// What is used is measured, so nothing escapes it. Two things that cannot be measured yet are added: growth that was
// granted and is still untouched, and what starting requests are expected to take. Nothing reports a first touch of an
// initial image, a stack or the host's heap, so those are found after each time slice, and the ceiling leaves headroom
// for them. Small guests take little in a slice, so they may use some of it. In sixteenths of the headroom above the
// ceiling:
//
//   0  A large guest may not grow past this, and is shed if it takes more.
//   6  A small guest starts, and grows, if it fits below this.
//   8  A probe starts below this. Above it, some guest is shed.
//   9  A probe grows if it fits below this, and while one runs, guests are shed only above it.
#pragma once

#include <atomic>
#include <cstdint>
#include <optional>

#include "clock.h"
#include "memory_gauge.h"

namespace wherry {

struct MemoryLimits {
  std::optional<std::uint64_t> total;  // At the start. The gauge knows of changes.
  std::uint64_t initial_memory = 0;    // The largest that an instance starts with.
  std::uint32_t threads = 1;
};

class MemoryBudget {
 public:
  // One instance's part.
  struct Share {
    std::uint64_t expected = 0;  // Set aside while its request starts.
    std::uint64_t granted = 0;   // All its growth.
    std::uint64_t promised = 0;  // The part of that which it has not touched.
    std::uint64_t unasked = 0;   // What it has touched besides.

    std::uint64_t size() const { return granted + unasked; }
  };

  // The readings from which a guest's touches are counted.
  struct Mark {
    std::uint64_t touched = 0;
    std::uint64_t resident = 0;
  };

  enum class Room : std::uint8_t { Enough, AfterOthersStart, Short };
  enum class Growth : std::uint8_t { Granted, NoRoomNow, TooLarge };

  MemoryBudget(const MemoryLimits& limits, MemoryGauge& gauge, TimeSource clock);

  // These three need no lock. Once there has been a limit, guests stay metered.
  bool is_metered() const { return is_metered_; }
  Mark mark() const { return {gauge_.touched_by_thread(), resident_}; }
  bool has_touched(const Mark& since) const { return gauge_.touched_by_thread() != since.touched; }

  void measure();

  // A request that would be alone needs no room of its own.
  Room room_to_start(bool alone);
  bool has_room_for_probe() const;

  void start(Share& share);

  // Call it just before an instance is made. It takes over the pages that its slot has kept, and holds them until it
  // ends, needed or not. So where room is scarce few are kept, and none while requests are known to stay long.
  void prepare_slot(bool requests_stay);

  bool is_initial(std::uint64_t current, std::uint64_t bytes) const { return current == 0 && bytes <= initial_memory_; }
  Growth grow(Share& share, std::uint64_t bytes, bool is_probe);

  // Charges what this thread has touched since `mark`, and moves that on. Tells whether some of it was unasked.
  bool charge_touches(Share& share, Mark& mark);

  // A guest that waits has shown what it needs, but for a body's buffer.
  void note_wait(Share& share);

  // Nothing more is expected of it.
  void settle(Share& share);

  // A request has taken, or wanted, this much. Those that start soon are expected to be alike.
  void learn(std::uint64_t bytes);

  // The instance is gone. If that was to make room, what it held of the host's heap is given back at once.
  void release(Share& share, bool for_room);

  // Whether use is over `line`, after giving back what can be. `uncertain` promises may be in the measure already.
  bool exceeds(std::uint64_t line, std::uint64_t uncertain) { return !make_room(promised_ - uncertain, line); }
  bool may_exceed(std::uint64_t line) const { return used() + promised_ > line; }
  bool is_full() const { return committed() > ceiling(); }

  // The use above which some guest is shed, at any time, and after this one has taken memory without asking.
  std::uint64_t shedding_line(bool during_probe) const;
  std::uint64_t shedding_line_for(const Share& share, bool during_probe) const;
  bool is_small(std::uint64_t size) const { return size <= 2 * first_slice(); }

  // The most that the host may take in one step, which nothing can interrupt: just now, and at any time.
  std::uint64_t room_for_a_step() const;
  std::uint64_t safe_step() const;

  // Whether an instance is too large to be kept for another request.
  bool is_burden(const Share& share) const;

  // Whether guests could use up the headroom within a few time slices.
  bool is_tight() const;

  // Gives back the pages that nothing has needed since the last call.
  void tidy();

  // Gives back all that a server without instances can do without.
  void rest();

  std::uint64_t used() const { return resident_ + besides_; }
  std::optional<std::uint64_t> limit() const { return limit_; }

 private:
  std::uint64_t headroom() const;
  std::uint64_t ceiling(unsigned sixteenths_of_headroom = 0) const;
  std::uint64_t committed() const { return used() - kept_ + promised_; }
  std::uint64_t first_slice() const;
  std::uint64_t estimate();
  void trim_heap();
  bool make_room(std::uint64_t bytes, std::uint64_t line);

  MemoryGauge& gauge_;
  const TimeSource clock_;
  const std::uint64_t initial_memory_;
  const std::uint32_t threads_;

  std::optional<std::uint64_t> limit_;
  std::atomic<bool> is_metered_;
  std::atomic<std::uint64_t> resident_ = 0;
  std::uint64_t kept_ = 0;
  std::uint64_t least_kept_ = 0;  // Since tidy().
  std::uint64_t besides_ = 0;
  bool is_frugal_ = false;
  std::uint64_t promised_ = 0;
  std::uint64_t expected_ = 0;
  std::uint64_t estimate_ = 0;
  Time estimated_at_{};
  Time next_container_reading_{};
  Time next_trim_{};
};

}  // namespace wherry
