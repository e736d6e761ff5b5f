#include "rpc/ttrpc.h"

#include <sys/socket.h>

#include "rpc/frame.h"
#include "rpc/messages.h"
#include "sys/sockets.h"

namespace wherry {
namespace {

struct Frame {
  FrameHeader header;
  std::optional<std::string> payload;  // Unset when it was over the limit.
};

Async<std::optional<Frame>> read_frame(Stream& socket) {
  std::array<char, kFrameHeaderSize> header{};
  bool open = co_await socket.read_exactly(header);
  if (!open) co_return std::nullopt;
  Frame frame{decode_frame_header(header), {}};
  std::string payload;
  for (std::size_t left = frame.header.length; left > 0; left -= payload.size()) {
    payload.resize(std::min(left, kMaxFrameSize));
    open = co_await socket.read_exactly(payload);
    if (!open) co_return std::nullopt;
  }
  if (frame.header.length <= kMaxFrameSize) frame.payload = std::move(payload);
  co_return frame;
}

}  // namespace

struct TtrpcServer::Connection {
  Connection(Loop& loop, Fd fd) : socket(loop, std::move(fd)), written(loop) {}

  Stream socket;
  bool writing = false;
  Condition written;
};

Async<> TtrpcServer::accept(Fd listener) {
  Stream stream(loop_, std::move(listener));
  for (;;) {
    if (Fd socket(::accept4(stream.fd(), nullptr, nullptr, SOCK_CLOEXEC)); socket) {
      detach(loop_, serve(std::move(socket)));
    } else if (errno == EAGAIN) {
      co_await stream.readable();
    } else {
      // Out of descriptors or memory: the connection stays queued, so trying again at once would spin.
      co_await sleep_for(loop_, std::chrono::milliseconds(100));
    }
  }
}

Async<> TtrpcServer::serve(Fd socket) {
  const auto connection = std::make_shared<Connection>(loop_, std::move(socket));
  for (;;) {
    auto frame = co_await read_frame(connection->socket);
    if (!frame) break;
    if (frame->header.type != FrameType::Request) continue;
    ++open_calls_;
    detach(loop_, answer(connection, frame->header.stream, std::move(frame->payload)));
  }
  // Calls that still wait keep the Connection, but need not keep its descriptor.
  connection->socket.close();
}

Async<> TtrpcServer::answer(std::shared_ptr<Connection> connection, std::uint32_t stream,
                            std::optional<std::string> payload) {
  pb::Response response;
  try {
    if (!payload) fail(Code::ResourceExhausted, "the request is larger than the limit of {} bytes", kMaxFrameSize);
    const auto request = decode<pb::Request>(*payload);
    std::string reply = co_await handler_(request);
    response.set_payload(std::move(reply));
    response.mutable_status();
  } catch (const std::exception& error) {
    response.mutable_status()->set_code(static_cast<int>(code_of(error)));
    // Go refuses a whole reply over one string that is not UTF-8.
    response.mutable_status()->set_message(printable(error.what()));
  }
  const std::string frame = encode_frame(stream, FrameType::Response, response.SerializeAsString());
  co_await connection->written.until([&] { return !connection->writing; });
  connection->writing = true;
  co_await connection->socket.write(frame);
  connection->writing = false;
  connection->written.notify();
  --open_calls_;
  answered_.notify();
}

Async<bool> TtrpcServer::drain(Deadline deadline) {
  return answered_.until([this] { return open_calls_ == 0; }, deadline);
}

Async<std::optional<pb::Response>> TtrpcClient::call(const pb::Request& request) {
  if (!socket_) {
    Fd socket = try_connect(address_);
    if (!socket) co_return std::nullopt;
    socket_.emplace(loop_, std::move(socket));
    next_stream_ = 1;
  }
  Stream& socket = *socket_;
  const std::string frame = encode_frame(next_stream_, FrameType::Request, request.SerializeAsString());
  next_stream_ += 2;
  co_await socket.write(frame);
  const auto reply = co_await read_frame(socket);
  if (pb::Response response; reply && reply->payload && response.ParseFromString(*reply->payload)) co_return response;
  socket_.reset();
  co_return std::nullopt;
}

}  // namespace wherry
