// The lines of wasi:logging, which are alike on every engine: `[LEVEL] CONTEXT: MESSAGE`.
#pragma once

#include <array>
#include <cstddef>
#include <string>
#include <string_view>

namespace wherry {

inline constexpr std::array<std::string_view, 6> kGuestLogLevels{"trace",   "debug", "info",
                                                                 "warning", "error", "critical"};

// A line but for its message and its newline.
struct GuestLogStart {
  bool to_stdout = false;  // Otherwise to stderr.
  std::string prefix;
};

// The contexts `stdout`, `stderr` and the empty one only choose the stream.
inline GuestLogStart start_guest_log(std::size_t level, std::string_view context) {
  GuestLogStart start{context.empty() || context == "stdout", "[" + std::string(kGuestLogLevels.at(level)) + "] "};
  if (!start.to_stdout && context != "stderr") start.prefix.append(context).append(": ");
  return start;
}

}  // namespace wherry
