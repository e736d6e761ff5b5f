#include "guest/wasi/file_status.h"

#include "guest/wasi/clocks.h"

namespace wherry::wasi {
namespace {

template <typename LinkCount>
struct FileStatus {
  explicit FileStatus(const struct stat& status)
      : device(status.st_dev),
        inode(status.st_ino),
        type(type_of(status.st_mode)),
        links(status.st_nlink),
        size(status.st_size),
        accessed(nanoseconds_of(status.st_atim)),
        modified(nanoseconds_of(status.st_mtim)),
        changed(nanoseconds_of(status.st_ctim)) {}

  u64 device;
  u64 inode;
  LinkCount type;  // One byte, and its padding: none of the host's bytes may reach the guest.
  LinkCount links;
  u64 size;
  u64 accessed;
  u64 modified;
  u64 changed;
};
static_assert(sizeof(FileStatus<u64>) == 64 && sizeof(FileStatus<u32>) == 56);

// `flags` has a bit for "this time", and then one for "now".
timespec time_of(u64 nanoseconds, u32 flags) {
  switch (flags & 3U) {
    case 0:
      return {0, UTIME_OMIT};
    case 1:
      return timespec_of(nanoseconds);
    case 2:
      return {0, UTIME_NOW};
    default:
      throw Refusal{EINVAL};
  }
}

}  // namespace

std::uint8_t type_of(mode_t mode) {
  switch (mode & S_IFMT) {
    case S_IFBLK:
      return 1;
    case S_IFCHR:
      return kCharacterDevice;
    case S_IFDIR:
      return 3;
    case S_IFREG:
      return 4;
    case S_IFSOCK:
      return 6;
    case S_IFLNK:
      return 7;
    default:
      return kUnknownType;
  }
}

Errno write_status(Call& call, int fd, u32 at) {
  struct stat status{};
  if (::fstat(fd, &status) != 0) return errno;
  if (call.is_unstable) {
    call.memory.slot<FileStatus<u32>>(at).set(FileStatus<u32>(status));
  } else {
    call.memory.slot<FileStatus<u64>>(at).set(FileStatus<u64>(status));
  }
  return 0;
}

std::array<timespec, 2> times_of(u64 accessed, u64 modified, u32 flags) {
  return {time_of(accessed, flags), time_of(modified, flags >> 2U)};
}

}  // namespace wherry::wasi
