// Passing Ctrl-C on to a child, which leads a session of its own and so would not get it.
#pragma once

#include <csignal>

#include "sys/deadline.h"

namespace wherry::cli {

// From this call on, a signal to stop only cancels the result.
inline const Cancellation& interruption() {
  static const Cancellation cancellation;
  for (const int number : {SIGINT, SIGTERM, SIGHUP}) (void)std::signal(number, [](int) { cancellation.cancel(); });
  return cancellation;
}

}  // namespace wherry::cli
