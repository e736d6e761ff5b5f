#include "wherry/system.h"

#include <unistd.h>

#include <cstdio>
#include <system_error>

#include "sys/fail.h"

namespace wherry {

std::string last_error() { return std::generic_category().message(errno); }

void check_call(long result, const std::string& operation) { check(result, "{}", operation); }

void tell_user(const std::string& line) { (void)std::fputs((line + "\n").c_str(), stderr); }

void end_guest(const Outcome& outcome) {
  constexpr int kTrapExitCode = 134;
  (void)std::fflush(nullptr);
  if (const auto* trap = std::get_if<Trap>(&outcome)) {
    tell_user(text("wherry: {}", trim(trap->message)));
    ::_exit(kTrapExitCode);
  }
  // Only the low byte survives, which must not turn a failure into success.
  const int code = std::get<Exit>(outcome).code;
  ::_exit(code != 0 && code % 256 == 0 ? 255 : code);
}

}  // namespace wherry
