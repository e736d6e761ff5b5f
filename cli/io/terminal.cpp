#include "io/terminal.h"

#include <array>
#include <cctype>

#include "oci/json.h"
#include "sys/files.h"

namespace wherry::cli {

void write_line(int fd, std::string_view line) {
  std::string shown;
  for (const unsigned char byte : line) {
    if (std::iscntrl(byte) != 0) {
      shown += text("\\x{:02x}", byte);
    } else {
      shown += static_cast<char>(byte);
    }
  }
  write_all(fd, shown + '\n', "the output");
}

void print_json(const Json& json) {
  write_all(STDOUT_FILENO, json.dump(2, ' ', true, Json::error_handler_t::replace) + '\n', "the output");
}

std::string size_text(std::uint64_t bytes) {
  constexpr std::array units{"KiB", "MiB", "GiB", "TiB"};
  if (bytes < 1024) return text("{} B", bytes);
  double size = static_cast<double>(bytes) / 1024;
  std::size_t unit = 0;
  for (; size >= 1024 && unit + 1 < units.size(); ++unit) size /= 1024;
  return text("{:.1f} {}", size, units[unit]);
}

}  // namespace wherry::cli
