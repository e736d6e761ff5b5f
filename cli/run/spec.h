// The OCI spec of a guest under `wherry run`: what a pod with the same settings would get, as far as a user can have
// it.
#pragma once

#include <string>
#include <vector>

#include "run/run.h"

namespace wherry::cli {

// What the image says, before the command line has its turn.
struct ImageDefaults {
  std::vector<std::string> entrypoint;
  std::vector<std::string> args{};
  std::vector<std::string> env{};
  std::string workdir{};
};

// Throws if a flag is wrong.
std::string spec_for(const RunRequest& request, const ImageDefaults& image, const std::string& root);

}  // namespace wherry::cli
