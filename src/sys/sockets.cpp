#include "sys/sockets.h"

#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include <array>
#include <cstring>

#include "sys/fail.h"

namespace wherry {
namespace {

constexpr std::size_t kMaxMessage = 8192;
constexpr std::size_t kMaxFds = 253;  // The kernel's limit.

// Points into itself, so it stays where it was made.
struct Envelope {
  Envelope(char* bytes, std::size_t size, std::size_t fds) : data{bytes, size} {
    header.msg_iov = &data;
    header.msg_iovlen = 1;
    header.msg_control = control.data();
    header.msg_controllen = fds == 0 ? 0 : CMSG_SPACE(fds * sizeof(int));
  }

  alignas(cmsghdr) std::array<char, CMSG_SPACE(kMaxFds * sizeof(int))> control{};
  iovec data;
  msghdr header{};
};

sockaddr_un to_sockaddr(std::string_view address) {
  const std::string path = socket_path(address);
  sockaddr_un result{};
  result.sun_family = AF_UNIX;
  if (path.size() >= sizeof result.sun_path) fail(Code::InvalidArgument, "the socket path {} is too long", path);
  path.copy(result.sun_path, path.size());
  return result;
}

Fd stream_socket() {
  return Fd(check(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0), "create a socket"));
}

}  // namespace

std::string socket_path(std::string_view address) {
  constexpr std::string_view scheme = "unix://";
  return std::string(address.starts_with(scheme) ? address.substr(scheme.size()) : address);
}

Fd try_connect(std::string_view address) {
  const sockaddr_un target = to_sockaddr(address);
  Fd socket = stream_socket();
  if (::connect(socket.get(), reinterpret_cast<const sockaddr*>(&target), sizeof target) != 0) socket.reset();
  return socket;
}

Fd try_listen(std::string_view address) {
  const sockaddr_un target = to_sockaddr(address);
  Fd socket = stream_socket();
  check(::fchmod(socket.get(), 0600), "restrict the socket {}", address);
  if (::bind(socket.get(), reinterpret_cast<const sockaddr*>(&target), sizeof target) != 0) {
    if (errno == EADDRINUSE) return {};
    fail_errno("bind {}", address);
  }
  check(::listen(socket.get(), SOMAXCONN), "listen on {}", address);
  return socket;
}

std::pair<Fd, Fd> make_channel() {
  std::array<int, 2> ends{};
  check(::socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()), "create a socket pair");
  return {Fd(ends[0]), Fd(ends[1])};
}

// A closed peer is no error here: the sender finds out when it next receives.
void send_message(int channel, std::string_view message, const std::vector<int>& fds) {
  if (message.size() > kMaxMessage || fds.size() > kMaxFds) fail(Code::Internal, "a message is too large to send");
  Envelope envelope(const_cast<char*>(message.data()), message.size(), fds.size());
  if (cmsghdr* rights = CMSG_FIRSTHDR(&envelope.header)) {
    *rights = {CMSG_LEN(fds.size() * sizeof(int)), SOL_SOCKET, SCM_RIGHTS};
    std::memcpy(CMSG_DATA(rights), fds.data(), fds.size() * sizeof(int));
  }
  const auto sent = TEMP_FAILURE_RETRY(::sendmsg(channel, &envelope.header, MSG_NOSIGNAL));
  if (sent < 0 && errno != EPIPE && errno != ECONNRESET) fail_errno("send a message");
}

std::optional<std::string> receive_message(int channel, std::vector<Fd>* passed) {
  std::array<char, kMaxMessage> buffer;
  Envelope envelope(buffer.data(), buffer.size(), passed != nullptr ? kMaxFds : 0);
  // A peer that left without reading everything is reported once, ahead of the messages that it did send.
  ssize_t size = 0;
  while ((size = ::recvmsg(channel, &envelope.header, MSG_CMSG_CLOEXEC)) < 0) {
    if (errno != EINTR && errno != ECONNRESET) fail_errno("receive a message");
  }
  if (size == 0) return std::nullopt;
  if (const cmsghdr* rights = CMSG_FIRSTHDR(&envelope.header); passed != nullptr && rights != nullptr) {
    std::vector<int> fds((rights->cmsg_len - CMSG_LEN(0)) / sizeof(int));
    std::memcpy(fds.data(), CMSG_DATA(rights), fds.size() * sizeof(int));
    for (const int fd : fds) passed->emplace_back(fd);
  }
  if ((envelope.header.msg_flags & MSG_CTRUNC) != 0) throw_errno(EMFILE, "receive descriptors");
  return std::string(buffer.data(), size);
}

}  // namespace wherry
