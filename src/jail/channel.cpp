#include "jail/channel.h"

#include "rpc/foreign_error.h"
#include "rpc/messages.h"
#include "sys/sockets.h"

namespace wherry {

void JailChannel::send(const Message& message, const std::vector<int>& fds) const {
  send_message(socket_.get(), message.SerializeAsString(), fds);
}

void JailChannel::send(Message::KindCase event) const {
  Message message;
  switch (event) {
    case Message::kCgroupMade:
      message.mutable_cgroup_made();
      break;
    case Message::kHostHooksDue:
      message.mutable_host_hooks_due();
      break;
    case Message::kHostHooksDone:
      message.mutable_host_hooks_done();
      break;
    case Message::kReady:
      message.mutable_ready();
      break;
    case Message::kStart:
      message.mutable_start();
      break;
    case Message::kStartHooksDone:
      message.mutable_start_hooks_done();
      break;
    default:
      fail(Code::Internal, "the handshake's message {} is no plain event", static_cast<int>(event));
  }
  send(message);
}

void JailChannel::send_failure(const std::exception& error) const {
  Message message;
  message.mutable_failure()->set_code(static_cast<std::uint32_t>(code_of(error)));
  message.mutable_failure()->set_text(std::string(std::string_view(error.what()).substr(0, kMaxErrorText)));
  send(message);
}

JailChannel::Message JailChannel::expect(Message::KindCase kind, const Cancellation* cancellation,
                                         std::vector<Fd>* passed) const {
  if (cancellation != nullptr) wait_readable(socket_.get(), kNever, cancellation);
  const auto bytes = receive_message(socket_.get(), passed);
  if (!bytes) throw Closed();
  auto message = decode<Message>(*bytes);
  if (message.has_failure()) throw foreign_error(message.failure().code(), message.failure().text());
  if (message.kind_case() != kind) {
    fail(Code::Internal, "the handshake with the container's process broke: message {} came when {} was due",
         static_cast<int>(message.kind_case()), static_cast<int>(kind));
  }
  return message;
}

void JailChannel::await_close() const {
  pollfd hang_up{socket_.get(), 0, 0};
  wait_for({&hang_up, 1}, kNever);
}

}  // namespace wherry
