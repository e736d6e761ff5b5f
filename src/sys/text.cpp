#define FMT_HEADER_ONLY
#include "sys/text.h"

#include <fmt/format.h>

#include <cstdlib>

namespace wherry {

std::string format_erased(fmt::string_view pattern, fmt::format_args args) { return fmt::vformat(pattern, args); }

std::vector<std::string_view> split(std::string_view whole, char separator) {
  std::vector<std::string_view> parts;
  while (!whole.empty()) {
    const auto part = whole.substr(0, whole.find(separator));
    if (!part.empty()) parts.push_back(part);
    whole.remove_prefix(std::min(whole.size(), part.size() + 1));
  }
  return parts;
}

std::string join(const std::vector<std::string>& parts, std::string_view separator) {
  return fmt::format("{}", fmt::join(parts, separator));
}

std::string_view trim(std::string_view padded) {
  constexpr std::string_view blanks = " \t\r\n";
  const auto first = padded.find_first_not_of(blanks);
  if (first == std::string_view::npos) return {};
  return padded.substr(first, padded.find_last_not_of(blanks) - first + 1);
}

std::string_view status_field(std::string_view lines, std::string_view name) {
  for (const auto line : split(lines, '\n')) {
    if (line.starts_with(name) && line.substr(name.size()).starts_with(':')) return trim(line.substr(name.size() + 1));
  }
  return {};
}

std::string quote(std::string_view raw) { return fmt::format("{:?}", raw); }

std::string printable(std::string_view raw) {
  std::string result;
  while (!raw.empty()) {
    // What lies between the characters that quote() would escape needlessly.
    const auto run = raw.substr(0, raw.find_first_of("\n\"\\"));
    const std::string quoted = quote(run);
    result.append(quoted, 1, quoted.size() - 2).append(raw.substr(run.size(), 1));
    raw.remove_prefix(std::min(raw.size(), run.size() + 1));
  }
  return result;
}

// from_chars would have every process load the maths library.
std::optional<double> parse_real(std::string_view digits) {
  const std::string terminated(digits);
  char* end = nullptr;
  const double value = std::strtod(terminated.c_str(), &end);
  return !digits.empty() && end == terminated.c_str() + terminated.size() ? std::optional(value) : std::nullopt;
}

std::string percent_decode(std::string_view encoded) {
  std::string decoded;
  for (const char* next = encoded.begin(); next != encoded.end(); ++next) {
    auto byte = static_cast<unsigned char>(*next);
    if (unsigned char escaped = 0;
        byte == '%' && encoded.end() - next > 2 && std::from_chars(next + 1, next + 3, escaped, 16).ptr == next + 3) {
      byte = escaped;
      next += 2;
    }
    decoded.push_back(static_cast<char>(byte));
  }
  return decoded;
}

}  // namespace wherry
