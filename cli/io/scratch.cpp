#include "io/scratch.h"

#include <cstdlib>
#include <filesystem>

#include "sys/fail.h"
#include "sys/process.h"

namespace wherry::cli {

// Not /tmp, which is often memory.
std::string scratch_place() { return environment_value("TMPDIR").value_or("/var/tmp"); }

ScratchFolder::ScratchFolder() : path_(scratch_place() + "/wherry-XXXXXX") {
  if (::mkdtemp(path_.data()) == nullptr) {
    fail_errno("create a scratch folder in {} (TMPDIR names another)", scratch_place());
  }
}

ScratchFolder::~ScratchFolder() {
  std::error_code left_behind;
  std::filesystem::remove_all(path_, left_behind);
}

}  // namespace wherry::cli
