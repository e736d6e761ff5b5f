// Unix sockets.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "wherry/fd.h"

namespace wherry {

// These take a path, with or without `unix://`.
std::string socket_path(std::string_view address);

// Empty, with errno set, on failure. The socket is non-blocking.
Fd try_connect(std::string_view address);

// Empty when the path is taken. Only the owner may connect.
Fd try_listen(std::string_view address);

// Two connected ends that keep the bounds of messages.
std::pair<Fd, Fd> make_channel();
void send_message(int channel, std::string_view message, const std::vector<int>& fds = {});

// Unset once the other end is closed. Descriptors that came with the message are added to `passed`.
std::optional<std::string> receive_message(int channel, std::vector<Fd>* passed = nullptr);

}  // namespace wherry
