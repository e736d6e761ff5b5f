#include "rpc/grpc.h"

#include <nghttp2/nghttp2.h>
#include <sys/socket.h>

#include <array>
#include <vector>

#include "rpc/frame.h"
#include "sys/fail.h"

namespace wherry {
namespace {

constexpr std::size_t kPrefixSize = 5;
constexpr std::size_t kMaxMessageSize = std::size_t{64} << 20;
constexpr int kWindowSize = 1 << 24;
constexpr std::chrono::seconds kLongestSilence{30};

nghttp2_nv header_field(std::string_view name, std::string_view value) {
  return {const_cast<std::uint8_t*>(as_bytes(name).data()), const_cast<std::uint8_t*>(as_bytes(value).data()),
          name.size(), value.size(), NGHTTP2_NV_FLAG_NONE};
}

}  // namespace

// The state of one call, filled by nghttp2's callbacks.
struct GrpcClient::Call {
  std::string request;
  std::string received;
  std::optional<int> status;
  std::string status_message;
  bool closed = false;

  static Call* of(nghttp2_session* session, std::int32_t stream) {
    return static_cast<Call*>(nghttp2_session_get_stream_user_data(session, stream));
  }

  static ssize_t on_send(nghttp2_session* session, std::int32_t stream, std::uint8_t* buffer, std::size_t room,
                         std::uint32_t* flags, nghttp2_data_source* /*source*/, void* /*user*/) {
    std::string& request = of(session, stream)->request;
    const std::size_t count = request.copy(reinterpret_cast<char*>(buffer), room);
    request.erase(0, count);
    if (request.empty()) *flags |= NGHTTP2_DATA_FLAG_EOF;
    return static_cast<ssize_t>(count);
  }

  static int on_header(nghttp2_session* session, const nghttp2_frame* frame, const std::uint8_t* name,
                       std::size_t name_size, const std::uint8_t* value, std::size_t value_size, std::uint8_t /*flags*/,
                       void* /*user*/) {
    Call* call = of(session, frame->hd.stream_id);
    const std::string_view key = as_chars({name, name_size});
    if (call != nullptr && key == "grpc-status") call->status = parse_number<int>(as_chars({value, value_size}));
    if (call != nullptr && key == "grpc-message") call->status_message = percent_decode(as_chars({value, value_size}));
    return 0;
  }

  static int on_data(nghttp2_session* session, std::uint8_t /*flags*/, std::int32_t stream, const std::uint8_t* data,
                     std::size_t size, void* /*user*/) {
    if (Call* call = of(session, stream)) call->received += as_chars({data, size});
    return 0;
  }

  static int on_close(nghttp2_session* session, std::int32_t stream, std::uint32_t /*error*/, void* /*user*/) {
    if (Call* call = of(session, stream)) call->closed = true;
    return 0;
  }

  void deliver(const Receiver& receive) {
    while (received.size() >= kPrefixSize) {
      const std::size_t size = read_u32(&received[1]);
      if (size > kMaxMessageSize) fail(Code::ResourceExhausted, "a gRPC reply of {} bytes is too large", size);
      if (received.size() < kPrefixSize + size) return;
      receive(std::string_view(received).substr(kPrefixSize, size));
      received.erase(0, kPrefixSize + size);
    }
  }
};

GrpcClient::GrpcClient(Fd socket, std::string peer, Headers headers, const Cancellation* cancellation)
    : socket_(std::move(socket)),
      peer_(std::move(peer)),
      headers_(std::move(headers)),
      cancellation_(cancellation),
      session_(nullptr, nghttp2_session_del) {
  nghttp2_session_callbacks* callbacks = nullptr;
  if (nghttp2_session_callbacks_new(&callbacks) != 0) throw std::bad_alloc();
  nghttp2_session_callbacks_set_on_header_callback(callbacks, Call::on_header);
  nghttp2_session_callbacks_set_on_data_chunk_recv_callback(callbacks, Call::on_data);
  nghttp2_session_callbacks_set_on_stream_close_callback(callbacks, Call::on_close);
  nghttp2_session* session = nullptr;
  const int result = nghttp2_session_client_new(&session, callbacks, nullptr);
  nghttp2_session_callbacks_del(callbacks);
  if (result != 0) throw std::bad_alloc();
  session_.reset(session);

  const nghttp2_settings_entry window{NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE, kWindowSize};
  nghttp2_submit_settings(session, NGHTTP2_FLAG_NONE, &window, 1);
  nghttp2_session_set_local_window_size(session, NGHTTP2_FLAG_NONE, 0, kWindowSize);
}

void GrpcClient::call(const std::string& method, std::string_view request, const Receiver& receive) {
  if (!session_) fail(Code::Unavailable, "the connection to {} is broken", peer_);
  Call call;
  call.request += '\0';
  append_u32(call.request, static_cast<std::uint32_t>(request.size()));
  call.request += request;

  std::vector fields{header_field(":method", "POST"), header_field(":scheme", "http"),
                     header_field(":path", method),   header_field(":authority", "localhost"),
                     header_field("te", "trailers"),  header_field("content-type", "application/grpc")};
  for (const auto& [name, value] : headers_) fields.push_back(header_field(name, value));
  const nghttp2_data_provider body{{}, Call::on_send};
  try {
    if (nghttp2_submit_request(session_.get(), nullptr, fields.data(), fields.size(), &body, &call) < 0) {
      fail(Code::Unavailable, "{} accepts no more calls", peer_);
    }
    while (!call.closed) {
      exchange();
      call.deliver(receive);
    }
  } catch (...) {
    session_.reset();  // It still points at `call`.
    throw;
  }
  if (!call.status) fail(Code::Unavailable, "{} broke off the call {}", peer_, method);
  if (*call.status != 0) fail(static_cast<Code>(*call.status), "{}: {}", peer_, call.status_message);
}

// Sends what is pending, then takes in one read's worth.
void GrpcClient::exchange() {
  const std::uint8_t* data = nullptr;
  for (ssize_t size = 0; (size = nghttp2_session_mem_send(session_.get(), &data)) > 0;) {
    unsent_ += as_chars({data, static_cast<std::size_t>(size)});
  }
  if (!unsent_.empty()) {
    unsent_.erase(0, std::max<ssize_t>(0, ::send(socket_.get(), unsent_.data(), unsent_.size(), MSG_NOSIGNAL)));
  }
  pollfd event{socket_.get(), static_cast<short>(unsent_.empty() ? POLLIN : POLLIN | POLLOUT), 0};
  if (!wait_for({&event, 1}, after(kLongestSilence), cancellation_)) {
    fail(Code::Unavailable, "{} did not answer within {} seconds", peer_, kLongestSilence.count());
  }
  std::array<std::uint8_t, 16384> buffer;
  const ssize_t count = ::read(socket_.get(), buffer.data(), buffer.size());
  if (count < 0 && errno == EAGAIN) return;
  if (count <= 0 || nghttp2_session_mem_recv(session_.get(), buffer.data(), count) < 0) {
    fail(Code::Unavailable, "the connection to {} broke", peer_);
  }
}

}  // namespace wherry
