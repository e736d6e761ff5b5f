// What the tool prints: results on stdout, and remarks on stderr so that a result can be piped.
#pragma once

#include <cstdint>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <string_view>

#include "sys/text.h"

namespace wherry::cli {

// Writes the line with its control characters escaped, since an image's text must not drive the terminal.
void write_line(int fd, std::string_view line);

template <typename... Args>
void say(fmt::format_string<const Args&...> pattern, const Args&... args) {
  write_line(1, text<Args...>(pattern, args...));
}

template <typename... Args>
void remark(fmt::format_string<const Args&...> pattern, const Args&... args) {
  write_line(2, text<Args...>(pattern, args...));
}

// Indented and in ASCII. A name that is not UTF-8 gets replacement characters.
void print_json(const nlohmann::json& json);

// Such as `1.5 MiB`.
std::string size_text(std::uint64_t bytes);

}  // namespace wherry::cli
