#include "channel.h"

#include <sys/socket.h>

#include <thread>

#include "rpc/frame.h"
#include "sys/fail.h"
#include "sys/files.h"
#include "sys/sockets.h"
#include "ttrpc.pb.h"

namespace wherry::bench {

Channel Channel::dial(const std::string& address) {
  Fd socket = try_connect(address);
  if (!socket) fail_errno("connect to {}", address);
  set_blocking(socket.get(), true);
  const timeval patience{.tv_sec = kPatience.count(), .tv_usec = 0};
  check(::setsockopt(socket.get(), SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience), "set a time-out");
  return Channel(std::move(socket));
}

void Channel::send_request(std::uint32_t stream, const google::protobuf::MessageLite& request) {
  write_all(socket_.get(), encode_frame(stream, FrameType::Request, request.SerializeAsString()), "a request");
}

void Channel::send_reply(std::uint32_t stream, const google::protobuf::MessageLite& reply) {
  pb::Response response;
  response.mutable_status();
  response.set_payload(reply.SerializeAsString());
  write_all(socket_.get(), encode_frame(stream, FrameType::Response, response.SerializeAsString()), "a reply");
}

std::optional<std::uint32_t> Channel::receive(google::protobuf::MessageLite& message) {
  std::array<char, kFrameHeaderSize> bytes{};
  if (!fill(bytes)) return std::nullopt;
  const FrameHeader header = decode_frame_header(bytes);
  if (header.length > kMaxFrameSize) fail(Code::DataLoss, "received a frame of {} bytes", header.length);
  std::string payload(header.length, '\0');
  if (!fill(payload) || !message.ParseFromString(payload)) fail(Code::DataLoss, "received a malformed frame");
  return header.stream;
}

bool Channel::fill(std::span<char> buffer) {
  while (!buffer.empty()) {
    const auto count = TEMP_FAILURE_RETRY(::read(socket_.get(), buffer.data(), buffer.size()));
    if (count == 0 || (count < 0 && errno == ECONNRESET)) return false;
    buffer = buffer.subspan(check(count, "wait for a frame"));
  }
  return true;
}

Fd listen_on(const std::string& path) {
  Fd listener = try_listen(path);
  if (!listener) fail(Code::AlreadyExists, "{} is taken", path);
  set_blocking(listener.get(), true);
  return listener;
}

void serve(const Fd& listener, const std::function<void(Channel&)>& converse) {
  while (true) {
    Channel accepted(Fd(check(::accept4(listener.get(), nullptr, nullptr, SOCK_CLOEXEC), "accept a connection")));
    std::thread([&converse, channel = std::move(accepted)]() mutable {
      try {
        converse(channel);
      } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the other end left before its answer.
      }
    }).detach();
  }
}

}  // namespace wherry::bench
