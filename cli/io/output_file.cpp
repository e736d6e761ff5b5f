#include "io/output_file.h"

#include <filesystem>

#include "sys/fail.h"
#include "sys/files.h"

namespace wherry::cli {

OutputFile::OutputFile(const std::string& path) : name_(path == "-" ? "stdout" : path) {
  struct stat old{};
  const bool exists = ::stat(path.c_str(), &old) == 0;
  if (path == "-" || (exists && !S_ISREG(old.st_mode))) {
    stream_ = path == "-" ? duplicate(STDOUT_FILENO) : open_file(path, O_WRONLY);
    if (::isatty(fd()) != 0) fail(Code::InvalidArgument, "{} is a terminal; name a file with -o", name_);
    return;
  }
  draft_.emplace(std::filesystem::weakly_canonical(std::filesystem::absolute(path)), DEFFILEMODE, name_);
  if (exists) {
    // Only root may give a file away; for others the new file is theirs, as with any editor.
    [[maybe_unused]] const int given = ::fchown(fd(), old.st_uid, old.st_gid);
    ::fchmod(fd(), old.st_mode & ACCESSPERMS);
  }
}

void OutputFile::write(std::string_view data) const { write_all(fd(), data, name_); }

void OutputFile::commit() {
  if (draft_) draft_->commit();
}

}  // namespace wherry::cli
