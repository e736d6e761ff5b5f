// Blocking waits that end on a deadline or when another thread cancels them.
#pragma once

#include <poll.h>

#include <chrono>
#include <span>

#include "wherry/fd.h"

namespace wherry {

using Clock = std::chrono::steady_clock;
using Deadline = Clock::time_point;
inline constexpr Deadline kNever = Deadline::max();

inline Deadline after(Clock::duration delay) { return Clock::now() + delay; }

class Cancellation {
 public:
  Cancellation();
  void cancel() const;
  int fd() const { return event_.get(); }

 private:
  Fd event_;
};

// False at the deadline. Throws Code::Cancelled once `cancellation` fires.
bool wait_for(std::span<pollfd> events, Deadline deadline, const Cancellation* cancellation = nullptr);
bool wait_readable(int fd, Deadline deadline, const Cancellation* cancellation = nullptr);

}  // namespace wherry
