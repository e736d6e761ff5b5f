#include "sys/deadline.h"

#include <sys/eventfd.h>

#include <algorithm>
#include <climits>
#include <vector>

#include "sys/fail.h"

namespace wherry {
namespace {

int milliseconds_until(Deadline deadline) {
  const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - Clock::now());
  return deadline == kNever ? -1 : static_cast<int>(std::clamp<long>(left.count(), 0, INT_MAX));
}

}  // namespace

Cancellation::Cancellation() : event_(check(::eventfd(0, EFD_CLOEXEC), "create an eventfd")) {}

void Cancellation::cancel() const { ::eventfd_write(event_.get(), 1); }

bool wait_for(std::span<pollfd> events, Deadline deadline, const Cancellation* cancellation) {
  std::vector<pollfd> all(events.begin(), events.end());
  all.push_back({cancellation != nullptr ? cancellation->fd() : -1, POLLIN, 0});
  const auto ready = check(TEMP_FAILURE_RETRY(::poll(all.data(), all.size(), milliseconds_until(deadline))), "poll");
  if (all.back().revents != 0) fail(Code::Cancelled, "the task was killed or deleted while it was being set up");
  std::copy_n(all.begin(), events.size(), events.begin());
  return ready > 0;
}

bool wait_readable(int fd, Deadline deadline, const Cancellation* cancellation) {
  pollfd event{fd, POLLIN, 0};
  return wait_for({&event, 1}, deadline, cancellation);
}

}  // namespace wherry
