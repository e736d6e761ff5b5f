#include "guest/wasi/listing.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <cerrno>

#include "guest/wasi/errors.h"
#include "wherry/fd.h"

namespace wherry::wasi {

Listing::Listing(int folder) : stream_(nullptr, ::closedir) {
  Fd own(::fcntl(folder, F_DUPFD_CLOEXEC, 0));
  if (own) stream_.reset(::fdopendir(own.get()));
  if (!stream_) throw Refusal{errno};
  own.release();
}

void Listing::start_at(std::uint64_t index) {
  if (index == 0 || index < first_kept_) {
    ::rewinddir(stream_.get());
    kept_.clear();
    first_kept_ = 0;
  }
  for (; first_kept_ < index && (!kept_.empty() || read_one()); ++first_kept_) kept_.pop_front();
}

const Listing::Entry* Listing::entry(std::uint64_t index) {
  while (index - first_kept_ >= kept_.size()) {
    if (!read_one()) return nullptr;
  }
  return &kept_[index - first_kept_];
}

bool Listing::read_one() {
  errno = 0;
  const dirent* found = ::readdir(stream_.get());
  if (found == nullptr && errno != 0) throw Refusal{errno};
  if (found == nullptr) return false;
  struct stat status{};
  status.st_mode = DTTOIF(found->d_type);
  // Some file systems leave the type out.
  if (found->d_type == DT_UNKNOWN) ::fstatat(::dirfd(stream_.get()), found->d_name, &status, AT_SYMLINK_NOFOLLOW);
  kept_.push_back({found->d_name, found->d_ino, status.st_mode & S_IFMT});
  return true;
}

}  // namespace wherry::wasi
