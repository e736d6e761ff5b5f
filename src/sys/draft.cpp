#include "wherry/draft.h"

#include <cstdio>
#include <cstdlib>
#include <filesystem>

#include "sys/fail.h"
#include "sys/files.h"

namespace wherry {

Draft::Draft(std::string target, mode_t mode, std::string label)
    : target_(std::move(target)), label_(std::move(label)) {
  const std::filesystem::path folder = std::filesystem::path(target_).parent_path();
  part_ = folder / text(".wherry-{:08x}.part", ::arc4random());
  file_ = Fd(::open(folder.c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, mode));
  // Network folders have no nameless files, nor has overlayfs before Linux 6.10. Naming one takes /proc.
  if (file_ && std::filesystem::exists(fd_path(fd()))) return;
  file_ = Fd(check(::open(part_.c_str(), O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, mode), "create {}", label_));
  is_named_ = true;
}

Draft::~Draft() {
  if (is_named_) ::unlink(part_.c_str());
}

void Draft::commit() {
  if (!is_named_) {
    check(::linkat(AT_FDCWD, fd_path(fd()).c_str(), AT_FDCWD, part_.c_str(), AT_SYMLINK_FOLLOW), "create {}", label_);
    is_named_ = true;
  }
  check(::close(file_.release()), "write {}", label_);
  check(::rename(part_.c_str(), target_.c_str()), "replace {}", label_);
  is_named_ = false;
}

}  // namespace wherry
