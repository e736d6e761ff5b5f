// Throwing Error with a formatted message.
#pragma once

#include <cerrno>
#include <exception>
#include <string>

#include "sys/text.h"
#include "wherry/error.h"

namespace wherry {

template <typename... Args>
[[noreturn]] void fail(Code code, fmt::format_string<const Args&...> pattern, const Args&... args) {
  throw Error(code, text<Args...>(pattern, args...));
}

[[noreturn]] void throw_errno(int number, const std::string& operation);

// Throws "OPERATION: CAUSE", with the cause from errno.
template <typename... Args>
[[noreturn]] void fail_errno(fmt::format_string<const Args&...> operation, const Args&... args) {
  const int number = errno;
  throw_errno(number, text<Args...>(operation, args...));
}

// Passes on a system call's result, unless it is negative.
template <typename Result, typename... Args>
Result check(Result result, fmt::format_string<const Args&...> operation, const Args&... args) {
  if (result < 0) fail_errno<Args...>(operation, args...);
  return result;
}

// An Error's code; Internal for any other exception.
Code code_of(const std::exception& error);

}  // namespace wherry
