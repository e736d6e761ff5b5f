// A compile job's end of its socket. A caller wishes for the code for as long as it stays connected, and sends a byte
// once a guest waits for it.
#pragma once

#include <poll.h>

#include <vector>

#include "compile.pb.h"
#include "compile/queue.h"

namespace wherry {

class Callers {
 public:
  explicit Callers(Fd listener) : listener_(std::move(listener)) {}

  // Takes in what has happened since the last call.
  Demand demand();
  std::vector<pollfd> events() const;

  // The last use. `code` may be -1.
  void answer(pb::JobAnswer answer, int code);

 private:
  struct Caller {
    Fd socket;
    bool is_waiting = false;
  };

  Fd listener_;
  std::vector<Caller> callers_;
};

}  // namespace wherry
