#include "connection_clock.h"

#include <algorithm>
#include <utility>

namespace wherry {
namespace {

constexpr Duration kBeforeReadingAhead{1000};

}  // namespace

void ConnectionClock::receive(std::string_view bytes) {
  const std::scoped_lock lock(mutex_);
  if (!std::exchange(received_, true) && bytes.starts_with("PRI * HTTP/2")) {
    protocol_ = Protocol::Http2;  // The preface stands for a first request: the connection may then idle.
    frames_.emplace();
  }
  if (frames_) {
    if (frames_->scan(bytes)) head_.reset();
    if (frames_->in_head() && !head_) head_ = clock_();
  } else if (body_last_read_) {
    body_last_read_ = clock_();
  } else if (requests_ == 0 && protocol_ != Protocol::Http2 && !head_) {
    head_ = clock_();
  }
}

bool ConnectionClock::hold_ahead(std::size_t bytes) {
  const std::scoped_lock lock(mutex_);
  if (!read_ahead_.resize(held_ahead_, bytes)) return false;
  held_ahead_ = bytes;
  return true;
}

void ConnectionClock::note(bridge::ConnectionEvent event) {
  using enum bridge::ConnectionEvent;
  const std::scoped_lock lock(mutex_);
  switch (event) {
    case Http1Request:
      protocol_ = Protocol::Http1;
      [[fallthrough]];
    case Discarding:
      ++requests_;
      if (!frames_) head_.reset();
      return;
    case Http2Request:
      protocol_ = Protocol::Http2;
      ++requests_;
      if (!frames_) head_.reset();
      return;
    case UploadAdmitted:
      body_last_read_ = clock_();
      return;
    case UploadAnswered:
      body_last_read_.reset();
      return;
    case BodyTaken:
      break;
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
          .reads_ahead = body_last_read_ && clock_() - *body_last_read_ >= kBeforeReadingAhead,
          .wait = count_of(requests_ > 0 ? kCheckInterval : left)};
}

// Unset while nothing is expected of the client.
std::optional<Time> ConnectionClock::deadline(bool closing) const {
  // An unfinished head holds up all the streams of its connection.
  if (frames_ && head_ && !write_blocked_) return *head_ + timeouts_.header;
  if (write_blocked_ || (requests_ > 0 && stalled_bodies_ > 0)) return progress_ + timeouts_.idle;
  if (requests_ > 0) return std::nullopt;
  if (head_) return *head_ + timeouts_.header;
  // A client that was just active may be sending its next request, which closing at once would lose.
  if (closing) return progress_ + timeouts_.linger;
  return progress_ + (protocol_ == Protocol::Unknown ? timeouts_.header : timeouts_.idle);
}

}  // namespace wherry
