// A blocking ttrpc connection. The driver's time should be the shim's, so there is no event loop between them.
#pragma once

#include <google/protobuf/message_lite.h>

#include <chrono>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>

#include "wherry/fd.h"

namespace wherry::bench {

inline constexpr std::chrono::seconds kPatience{300};

class Channel {
 public:
  explicit Channel(Fd socket) : socket_(std::move(socket)) {}

  // Reading from the result fails after kPatience.
  static Channel dial(const std::string& address);

  void send_request(std::uint32_t stream, const google::protobuf::MessageLite& request);
  void send_reply(std::uint32_t stream, const google::protobuf::MessageLite& reply);

  // The stream of the next frame; unset once the other end is closed.
  std::optional<std::uint32_t> receive(google::protobuf::MessageLite& message);

 private:
  bool fill(std::span<char> buffer);

  Fd socket_;
};

Fd listen_on(const std::string& path);

// Gives each connection a thread, which an Error from `converse` ends.
[[noreturn]] void serve(const Fd& listener, const std::function<void(Channel&)>& converse);

}  // namespace wherry::bench
