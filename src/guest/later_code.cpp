// A message is the code's size, a space and the artifact's name, with the code's descriptor.
#include "guest/later_code.h"

#include <sys/socket.h>

#include "sys/fail.h"
#include "sys/files.h"
#include "sys/sockets.h"
#include "wherry/later_code.h"
#include "wherry/log.h"

namespace wherry {

LaterCodeSender::LaterCodeSender() {
  auto [own_end, jails_end] = make_channel();
  check(::shutdown(own_end.get(), SHUT_RD), "make a socket one-way");
  set_blocking(own_end.get(), false);
  socket_ = std::make_shared<Fd>(std::move(own_end));
  jails_end_.emplace(jails_end.release(), 0);
}

void LaterCodeSender::send(const std::string& artifact, const Blob& code) const {
  try {
    send_message(socket_->get(), text("{} {}", code.size(), artifact), {code.fd()});
  } catch (const Error& error) {
    log(LogLevel::Warn, text("cannot hand the optimised code to the guest: {}", error.what()));
  }
}

std::optional<LaterCode::Part> LaterCode::receive() const {
  std::vector<Fd> passed;
  std::string message;
  try {
    message = receive_message(fd_, &passed).value_or("");
  } catch (const Error&) {
    return std::nullopt;  // The descriptor was withheld, by SELinux or for want of room. The quick code still serves.
  }
  if (passed.empty()) return std::nullopt;
  const std::size_t space = message.find(' ');
  const auto size = parse_number<std::size_t>(std::string_view(message).substr(0, space));
  return Part{message.substr(space + 1), Blob(passed.front().release(), size.value_or(0))};
}

}  // namespace wherry
