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
#include "read_ahead.h"

namespace wherry {

struct ConnectionTimeouts {
  Duration header{};
  Duration idle{};
  Duration linger{};  // The idle timeout while the server wants its connections closed.
};

// What all of a server's connections share.
struct ConnectionRules {
  ConnectionTimeouts timeouts;
  ReadAhead read_ahead;
};

class ConnectionClock {
 public:
  // How often a connection with requests in flight is looked at. Its bodies move in other tasks.
  static constexpr Duration kCheckInterval{500};

  explicit ConnectionClock(ConnectionRules& rules, TimeSource clock = steady_time)
      : timeouts_(rules.timeouts), read_ahead_(rules.read_ahead), clock_(clock), progress_(clock()) {}
  ConnectionClock(const ConnectionClock&) = delete;
  ConnectionClock& operator=(const ConnectionClock&) = delete;
  ~ConnectionClock() {
    if (held_ahead_ > 0) read_ahead_.resize(held_ahead_, 0);
  }

  void note(bridge::ConnectionEvent event);
  void receive(std::string_view bytes);
  bridge::Patience check(bool closing);

  // Whether the connection may hold so many bytes in all that it has read ahead. Fewer than before are always allowed.
  bool hold_ahead(std::size_t bytes);

 private:
  enum class Protocol : std::uint8_t { Unknown, Http1, Http2 };

  std::optional<Time> deadline(bool closing) const;

  const ConnectionTimeouts timeouts_;
  ReadAhead& read_ahead_;
  const TimeSource clock_;

  std::mutex mutex_;
  Protocol protocol_ = Protocol::Unknown;
  unsigned requests_ = 0;
  unsigned stalled_bodies_ = 0;
  bool write_blocked_ = false;
  bool received_ = false;
  std::optional<Http2Frames> frames_;
  std::optional<Time> body_last_read_;  // While a guest has an upload of HTTP/1, and has not answered.
  std::size_t held_ahead_ = 0;
  Time progress_;
  std::optional<Time> head_;  // When the first byte of an unfinished request head came.
};

}  // namespace wherry
