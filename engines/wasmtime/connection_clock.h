// What a connection, or one stream of HTTP/2, is waiting for, and so how long it may stay quiet. Time that a guest
// takes is never held against its client. Safe to use from several threads.
#pragma once

#include <cstdint>
#include <mutex>
#include <optional>
#include <string_view>

#include "bridge.h"
#include "clock.h"
#include "http2_frames.h"

namespace wherry {

struct ConnectionTimeouts {
  Duration header{};
  Duration idle{};
  Duration linger{};  // The idle timeout while the server wants its connections closed.
};

class ConnectionClock {
 public:
  // How often a connection with requests in flight is looked at. Its bodies move in other tasks.
  static constexpr Duration kCheckInterval{500};

  explicit ConnectionClock(const ConnectionTimeouts& timeouts, TimeSource clock = steady_time)
      : timeouts_(timeouts), clock_(clock), progress_(clock()) {}

  void note(bridge::ConnectionEvent event);
  void receive(std::string_view bytes);
  bridge::Patience check(bool closing);

  // Whether to send a byte of the response early, to learn if the client behind `unread` bytes is still there. There
  // are few such bytes, so the pauses double.
  bool should_sound(std::size_t unread);

 private:
  enum class Protocol : std::uint8_t { Unknown, Http1, Http2 };

  struct Unanswered {
    Time quiet_since;
    Duration pause;
  };

  std::optional<Time> deadline(bool closing) const;

  const ConnectionTimeouts timeouts_;
  const TimeSource clock_;

  std::mutex mutex_;
  Protocol protocol_ = Protocol::Unknown;
  unsigned requests_ = 0;
  unsigned stalled_bodies_ = 0;
  bool write_blocked_ = false;
  bool received_ = false;
  std::optional<Http2Frames> frames_;
  std::optional<Unanswered> unanswered_;  // While a request of HTTP/1 has no response yet.
  Time progress_;
  std::optional<Time> head_;  // When the first byte of an unfinished request head came.
};

}  // namespace wherry
