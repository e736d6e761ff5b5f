// Room on the disk for as long as a command runs.
#pragma once

#include <string>

namespace wherry::cli {

// $TMPDIR, or /var/tmp.
std::string scratch_place();

// A new folder there that only this user can enter. It is removed with all that it holds.
class ScratchFolder {
 public:
  ScratchFolder();
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder();

  const std::string& path() const { return path_; }

 private:
  std::string path_;
};

}  // namespace wherry::cli
