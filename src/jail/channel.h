// One end of the handshake between the shim and a jail. JailMessage in roles.proto lists the messages.
//
// The receiver names the one message that is due, and any other is an error. That matters to the shim: from
// Engine::load on, the other end is held by code that a compiler wrote.
#pragma once

#include <exception>
#include <vector>

#include "roles.pb.h"
#include "sys/deadline.h"
#include "wherry/error.h"

namespace wherry {

class JailChannel {
 public:
  using Message = pb::JailMessage;

  // The other end has been closed.
  struct Closed : Error {
    Closed() : Error(Code::Internal, "the container's process has ended") {}
  };

  JailChannel() = default;
  explicit JailChannel(Fd socket) : socket_(std::move(socket)) {}

  void send(const Message& message, const std::vector<int>& fds = {}) const;
  void send(Message::KindCase event) const;
  void send_failure(const std::exception& error) const;

  // Throws the other side's failure, or Closed. Descriptors are refused unless `passed` is there to take them.
  Message expect(Message::KindCase kind, const Cancellation* cancellation = nullptr,
                 std::vector<Fd>* passed = nullptr) const;

  void await_close() const;

 private:
  Fd socket_;
};

}  // namespace wherry
