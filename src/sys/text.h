// Formatting and small string helpers. Only text.cpp compiles fmt's implementation.
#pragma once

#include <fmt/core.h>

#include <charconv>
#include <concepts>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "wherry/blob.h"

namespace wherry {

std::string format_erased(fmt::string_view pattern, fmt::format_args args);

template <typename... Args>
std::string text(fmt::format_string<const Args&...> pattern, const Args&... args) {
  return format_erased(pattern, fmt::make_format_args(args...));
}

// Leaves out empty parts.
std::vector<std::string_view> split(std::string_view whole, char separator);
std::string join(const std::vector<std::string>& parts, std::string_view separator);
std::string_view trim(std::string_view padded);

// What follows `NAME:` on its line, as in /proc/PID/status.
std::string_view status_field(std::string_view lines, std::string_view name);

// In double quotes with control characters escaped, so that users' text cannot forge a log line or drive a terminal.
std::string quote(std::string_view raw);

// Valid UTF-8 with no control character but newline; anything else is escaped.
std::string printable(std::string_view raw);

// Undoes %XX escapes.
std::string percent_decode(std::string_view encoded);

std::optional<double> parse_real(std::string_view digits);

template <std::integral Number>
std::optional<Number> parse_number(std::string_view digits) {
  Number value{};
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), value);
  if (error != std::errc() || end != digits.end()) return std::nullopt;
  return value;
}

inline Bytes as_bytes(std::string_view chars) {
  return {reinterpret_cast<const std::uint8_t*>(chars.data()), chars.size()};
}

inline std::string_view as_chars(Bytes bytes) { return {reinterpret_cast<const char*>(bytes.data()), bytes.size()}; }

}  // namespace wherry
