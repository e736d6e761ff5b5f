#include "named_files.h"

#include <fcntl.h>

#include <array>
#include <cerrno>
#include <filesystem>
#include <system_error>

namespace wherry {

GuestFiles::Opened open_named(const GuestFiles& files, const std::string& path, int flags) {
  // Any preopen around it will do, since GuestFiles goes by the innermost.
  for (const GuestFiles::Folder& preopen : files.preopens()) {
    const std::filesystem::path inside = std::filesystem::path(path).lexically_relative(preopen.name);
    // A FIFO would otherwise wait for its other end.
    if (!inside.empty() && *inside.begin() != "..")
      return files.open({preopen.fd.get()}, inside.native(), flags | O_NONBLOCK);
  }
  return {EPERM};
}

int read_small_file(int fd, std::string& contents) {
  constexpr std::size_t kLargestFile = 1 << 20;
  std::array<char, 1 << 13> piece{};
  while (contents.size() <= kLargestFile) {
    const ssize_t count = TEMP_FAILURE_RETRY(::read(fd, piece.data(), piece.size()));
    if (count <= 0) return count < 0 ? errno : 0;
    contents.append(piece.data(), count);
  }
  return EFBIG;
}

std::string describe_failure(const std::string& path, int error) {
  return path + ": " + (error == EPERM ? "it is outside the guest's preopens" : std::generic_category().message(error));
}

}  // namespace wherry
