#include "request_log.h"

namespace wherry {
namespace {

// The bytes of the blank or control character that `text` starts with, in UTF-8, or zero.
std::size_t blank_size(std::string_view text) {
  const auto byte = [&](std::size_t at) { return static_cast<unsigned char>(text[at]); };
  if (byte(0) <= ' ' || byte(0) == 0x7F) return 1;
  return text.size() > 1 && byte(0) == 0xC2 && byte(1) < 0xA0 ? 2 : 0;
}

std::string with_single_spaces(std::string_view text) {
  std::string line;
  for (bool after_blank = false; !text.empty();) {
    const std::size_t blank = blank_size(text);
    if (blank == 0) line.append(after_blank ? " " : "").push_back(text.front());
    after_blank = blank != 0;
    text.remove_prefix(after_blank ? blank : 1);
  }
  return line;
}

}  // namespace

std::string describe_failure(const bridge::Failure& failure) {
  std::string entry = "request " + std::to_string(failure.request) + " (";
  entry.append(failure.method).append(" ").append(failure.path).append(") failed: ").append(failure.cause);
  if (failure.backtrace.size > 0) entry.append("; ").append(failure.backtrace);
  return with_single_spaces(entry);
}

}  // namespace wherry
