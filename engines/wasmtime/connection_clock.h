// What a connection is waiting for, and so how long it may stay quiet. Time that a guest takes is never held against
// its client. Safe to use from several threads.
#pragma once

#include <cstdint>
#include <mutex>
#include <optional>

#include "bridge.h"
#include "clock.h"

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
  bridge::Patience check(bool closing);

 private:
  enum class Protocol : std::uint8_t { Unknown, Http1, Http2 };

  std::optional<Time> deadline(bool closing) const;

  const ConnectionTimeouts timeouts_;
  const TimeSource clock_;

  std::mutex mutex_;
  Protocol protocol_ = Protocol::Unknown;
  unsigned requests_ = 0;
  unsigned stalled_bodies_ = 0;
  bool write_blocked_ = false;
  Time progress_;
  std::optional<Time> head_;  // When the first byte of an unfinished request head came.
};

}  // namespace wherry
