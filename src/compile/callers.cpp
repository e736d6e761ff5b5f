#include "compile/callers.h"

#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <cerrno>

#include "sys/sockets.h"

namespace wherry {

Demand Callers::demand() {
  while (Fd socket{::accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK)}) {
    callers_.push_back({std::move(socket)});
  }
  for (Caller& caller : callers_) {
    std::array<char, 64> bytes;
    const auto count = ::read(caller.socket.get(), bytes.data(), bytes.size());
    if (count > 0) caller.is_waiting = true;
    if (count == 0 || (count < 0 && errno != EAGAIN)) caller.socket.reset();
  }
  std::erase_if(callers_, [](const Caller& caller) { return !caller.socket; });
  if (callers_.empty()) return Demand::None;
  return std::ranges::any_of(callers_, &Caller::is_waiting) ? Demand::Waited : Demand::Wished;
}

std::vector<pollfd> Callers::events() const {
  std::vector<pollfd> events{{listener_.get(), POLLIN, 0}};
  for (const Caller& caller : callers_) events.push_back({caller.socket.get(), POLLIN, 0});
  return events;
}

void Callers::answer(pb::JobAnswer answer, int code) {
  demand();
  listener_.reset();
  answer.set_is_first(true);
  for (const Caller& caller : std::exchange(callers_, {})) {
    send_message(caller.socket.get(), answer.SerializeAsString(), code >= 0 ? std::vector{code} : std::vector<int>());
    answer.set_is_first(false);
  }
}

}  // namespace wherry
