#include "named_files.h"

#include <fcntl.h>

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

std::string describe_failure(const std::string& path, int error) {
  return path + ": " + (error == EPERM ? "it is outside the guest's preopens" : std::generic_category().message(error));
}

}  // namespace wherry
