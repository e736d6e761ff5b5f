#include "connection_clock.h"

#include <algorithm>

namespace wherry {

void ConnectionClock::note(bridge::ConnectionEvent event) {
  using enum bridge::ConnectionEvent;
  const std::scoped_lock lock(mutex_);
  switch (event) {
    case Read:
      if (requests_ == 0 && protocol_ != Protocol::Http2 && !head_) head_ = clock_();
      return;
    case Http1Request:
    case Http2Request:
      ++requests_;
      [[fallthrough]];
    case Http2Preface:  // It stands for a first request: the connection may then idle, and its pings begin no head.
      protocol_ = event == Http1Request ? Protocol::Http1 : Protocol::Http2;
      head_.reset();
      return;
    case Written:
    case WriteBlocked:
      if (write_blocked_ == (event == WriteBlocked)) return;
      write_blocked_ = !write_blocked_;
      break;
    case RequestEnded:
      --requests_;
      break;
    case BodyStalled:
      ++stalled_bodies_;
      break;
    case BodyResumed:
      --stalled_bodies_;
      break;
  }
  progress_ = clock_();
}

bridge::Patience ConnectionClock::check(bool closing) {
  const std::scoped_lock lock(mutex_);
  const std::optional<Time> end = deadline(closing);
  const Duration left = end ? std::max(*end - clock_(), Duration()) : kCheckInterval;
  return {.expired = left == Duration(),
          .busy = requests_ > 0,
          .http2 = protocol_ == Protocol::Http2,
          .wait = count_of(requests_ > 0 ? kCheckInterval : left)};
}

// Unset while nothing is expected of the client.
std::optional<Time> ConnectionClock::deadline(bool closing) const {
  if (write_blocked_ || (requests_ > 0 && stalled_bodies_ > 0)) return progress_ + timeouts_.idle;
  if (requests_ > 0) return std::nullopt;
  if (head_) return *head_ + timeouts_.header;
  // A client that was just active may be sending its next request, which closing at once would lose.
  if (closing) return progress_ + timeouts_.linger;
  return progress_ + (protocol_ == Protocol::Unknown ? timeouts_.header : timeouts_.idle);
}

}  // namespace wherry
