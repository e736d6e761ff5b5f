// Which of a node's compile jobs may run. No process is in charge: each job keeps a Place, and the places see each
// other through CompileLocks.
//
// A running job holds a slot of one lane, and a job that needs one stands in that lane's line, in order of arrival.
// Lanes do not wait for each other, so neither background work nor a long compile holds up a short one.
#pragma once

#include <chrono>
#include <cstdint>
#include <optional>

#include "cache/locks.h"
#include "wherry/engine.h"

namespace wherry {

enum class Demand : std::uint8_t {
  None,    // Every caller has gone.
  Wished,  // A guest runs without the code.
  Waited,  // A guest cannot start without it.
};

enum class Priority : std::uint8_t { Background, Waited, Brief };

class Place {
 public:
  // A small module is compiled at once, for as long as that stays brief. One that proves slow takes its turn.
  static constexpr std::uint64_t kSmallSize = 1 << 20;
  static constexpr std::chrono::seconds kBriefCpuTime{1};
  static constexpr std::uint32_t kBriefSlotsPerJob = 4;

  enum class Verdict : std::uint8_t {
    Wait,  // If the compiler is running, it must stop.
    Run,
    GiveUp,  // Nobody wants the job, and its slot is needed.
  };

  Place(CompileLocks locks, std::uint32_t jobs, Tier tier, std::uint64_t input_size);

  // Call it again and again. `cpu_time` is the running compiler's, or zero.
  Verdict advance(Demand demand, std::chrono::nanoseconds cpu_time);

  Priority priority() const;

  // Whether the compiler may yet be told to stop and wait.
  bool is_on_trial() const { return slot_ && slot_->lane == Lane::Brief; }

  // Whether a guest waits for any running compile of the node.
  bool is_node_hurried() const;

 private:
  enum class Lane : std::uint8_t { Optimised, Quick, Brief, Background };

  struct Held {
    Lane lane;
    std::uint64_t number;
  };

  static std::uint64_t slot_byte(Held slot);
  static std::uint64_t line_byte(Held ticket);

  Verdict seek_slot();
  Verdict make_way();
  bool is_first_in(Lane lane);
  bool take_slot(Lane lane);
  void release_slot();
  void leave_line();

  CompileLocks locks_;
  std::uint32_t jobs_;
  Lane waited_lane_;
  bool is_brief_;
  Demand demand_ = Demand::None;
  std::optional<Held> slot_;
  std::optional<Held> ticket_;
};

}  // namespace wherry
