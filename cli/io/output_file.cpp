#include "io/output_file.h"

#include <cstdio>
#include <filesystem>
#include <random>

#include "sys/fail.h"
#include "sys/files.h"

namespace wherry::cli {

namespace fs = std::filesystem;

OutputFile::OutputFile(const std::string& path) : name_(path == "-" ? "stdout" : path) {
  struct stat old{};
  const bool exists = ::stat(path.c_str(), &old) == 0;
  if (path == "-" || (exists && !S_ISREG(old.st_mode))) {
    file_ = path == "-" ? duplicate(STDOUT_FILENO) : open_file(path, O_WRONLY);
    if (::isatty(fd()) != 0) fail(Code::InvalidArgument, "{} is a terminal; name a file with -o", name_);
    return;
  }
  target_ = fs::weakly_canonical(fs::absolute(path));
  open_draft();
  if (exists) {
    // Only root may give a file away; for others the new file is theirs, as with any editor.
    [[maybe_unused]] const int given = ::fchown(fd(), old.st_uid, old.st_gid);
    ::fchmod(fd(), old.st_mode & ACCESSPERMS);
  }
}

OutputFile::~OutputFile() {
  if (draft_is_named_) ::unlink(draft_.c_str());
}

void OutputFile::open_draft() {
  const fs::path folder = fs::path(target_).parent_path();
  draft_ = folder / text(".wherry-{:08x}.part", std::random_device()());
  file_ = Fd(::open(folder.c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, DEFFILEMODE));
  // Network and shared folders have no nameless files, and naming one takes /proc.
  if (file_ && fs::exists(fd_path(fd()))) return;
  file_ = Fd(check(::open(draft_.c_str(), O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, DEFFILEMODE), "create {}", name_));
  draft_is_named_ = true;
}

void OutputFile::write(std::string_view data) const { write_all(fd(), data, name_); }

void OutputFile::commit() {
  if (target_.empty()) return;
  if (!draft_is_named_) {
    check(::linkat(AT_FDCWD, fd_path(fd()).c_str(), AT_FDCWD, draft_.c_str(), AT_SYMLINK_FOLLOW), "create {}", name_);
    draft_is_named_ = true;
  }
  check(::close(file_.release()), "write {}", name_);
  check(::rename(draft_.c_str(), target_.c_str()), "replace {}", name_);
  draft_is_named_ = false;
}

}  // namespace wherry::cli
