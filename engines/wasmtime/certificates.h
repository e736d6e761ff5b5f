// The certificate authorities that a container trusts, beside the built-in roots.
#pragma once

#include <string>
#include <vector>

#include "wherry/runtime_context.h"

namespace wherry {

class Certificates {
 public:
  // Warns of a path that the environment names and that cannot be read.
  explicit Certificates(const RuntimeContext& context);

  // The contents of the PEM files.
  std::vector<std::string> read() const;

 private:
  std::vector<std::string> paths_;  // Files, and folders of files. Any may be missing.
};

}  // namespace wherry
