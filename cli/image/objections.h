// What containerd, its clients or the shims will hold against an image.
#pragma once

#include <string>
#include <vector>

#include "image/layout.h"

namespace wherry::cli {

struct Objection {
  std::string id;  // Stable, for scripts.
  std::string problem;
  std::string fix;
  bool is_fatal = true;  // Otherwise its containers start all the same.
};

inline constexpr const char* kConvert = "run `wherry convert` on it";

// Those that its documents show, for a container with this command.
std::vector<Objection> objections_to(const Image& image, const std::vector<std::string>& command, bool is_spin_app);

}  // namespace wherry::cli
