#include "cache/locks.h"

#include "sys/fail.h"
#include "sys/files.h"

namespace wherry {
namespace {

struct flock range_of(short type, std::uint64_t first, std::uint64_t count) {
  struct flock range{};
  range.l_type = type;
  range.l_start = static_cast<off_t>(first);
  range.l_len = static_cast<off_t>(count);
  return range;
}

}  // namespace

CompileLocks::CompileLocks(const std::string& folder) {
  make_dirs(folder, 0700);
  file_ = open_file(folder + "/compile.lock", O_RDWR | O_CREAT, 0600);
}

bool CompileLocks::try_set(short type, std::uint64_t byte) const {
  struct flock range = range_of(type, byte, 1);
  if (::fcntl(file_.get(), F_OFD_SETLK, &range) == 0) return true;
  if (errno != EAGAIN && errno != EACCES) fail_errno("take a compile lock");
  return false;
}

bool CompileLocks::try_lock(std::uint64_t byte) const { return try_set(F_WRLCK, byte); }
void CompileLocks::share(std::uint64_t byte) const { try_set(F_RDLCK, byte); }
void CompileLocks::unlock(std::uint64_t byte) const { try_set(F_UNLCK, byte); }

bool CompileLocks::do_others_hold(std::uint64_t first, std::uint64_t count) const {
  // To the kernel, a length of zero means all that follows.
  if (count == 0) return false;
  struct flock range = range_of(F_WRLCK, first, count);
  check(::fcntl(file_.get(), F_OFD_GETLK, &range), "look at the compile locks");
  return range.l_type != F_UNLCK;
}

}  // namespace wherry
