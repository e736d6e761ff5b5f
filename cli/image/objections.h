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
};

// `files` are the image's wasm_files.
std::vector<Objection> objections_to(const Image& image, const std::vector<Content>& files);

}  // namespace wherry::cli
