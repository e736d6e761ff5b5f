#include "settings_file.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <cerrno>

#include "../../wasmtime/stores/named_files.h"
#include "wherry/error.h"
#include "wherry/system.h"

namespace wherry::spin {

std::optional<std::string> read_settings_file(const std::string& path) {
  // A FIFO would otherwise wait for its other end.
  const Fd file(::open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
  if (!file && errno == ENOENT) return std::nullopt;
  check_call(file.get(), "read " + path);
  struct stat status{};
  check_call(::fstat(file.get(), &status), "read " + path);
  if (!S_ISREG(status.st_mode)) throw Error(Code::FailedPrecondition, "read " + path + ": it is not a regular file");

  std::string contents;
  const int error = read_small_file(file.get(), contents);
  if (error == EFBIG) throw Error(Code::InvalidArgument, "read " + path + ": it is larger than the limit of 1 MiB");
  if (error != 0) throw Error(Code::FailedPrecondition, "read " + describe_failure(path, error));
  return contents;
}

}  // namespace wherry::spin
