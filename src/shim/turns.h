// A lock for the coroutines of one event loop. Waiting for it returns it, and nothing else makes a Turn.
#pragma once

#include <memory>

#include "rpc/async.h"

namespace wherry {

// Must outlive its turns.
class Turns {
  struct End {
    void operator()(Turns* turns) const {
      turns->taken_ = false;
      turns->ended_.notify();
    }
  };

 public:
  // Lasts until it is ended or destroyed.
  class [[nodiscard]] Turn {
   public:
    void end() { held_.reset(); }

   private:
    friend Turns;
    explicit Turn(Turns& turns) : held_(&turns) { turns.taken_ = true; }

    std::unique_ptr<Turns, End> held_;
  };

  explicit Turns(Loop& loop) : ended_(loop) {}

  Async<Turn> take() {
    co_await ended_.until([this] { return !taken_; });
    co_return Turn(*this);
  }

 private:
  bool taken_ = false;
  Condition ended_;
};

using Turn = Turns::Turn;

}  // namespace wherry
