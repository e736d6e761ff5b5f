// A new file that takes its name only when it is whole. Until then it has none where the file system allows that, so
// that even a killed process leaves nothing.
#pragma once

#include <sys/types.h>

#include <string>

#include "wherry/fd.h"

namespace wherry {

class Draft {
 public:
  // `label` names the file in errors.
  Draft(std::string target, mode_t mode, std::string label);
  Draft(const Draft&) = delete;
  Draft& operator=(const Draft&) = delete;
  ~Draft();

  int fd() const { return file_.get(); }

  // Replaces the target. It does not sync.
  void commit();

 private:
  std::string target_;
  std::string label_;
  std::string part_;
  bool is_named_ = false;
  Fd file_;
};

}  // namespace wherry
