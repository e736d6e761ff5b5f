// Which engines can run a guest, by what their shims say that they provide.
#pragma once

#include <string>
#include <vector>

#include "image/wasm_file.h"
#include "node/shims.h"

namespace wherry::cli {

struct EngineFit {
  std::string engine;
  std::string obstacle;  // Empty when the engine can run the Wasm.
  std::string plugin;    // What the node must have for that, if anything.
};

// One for each shim that describes itself. The exports of the image's `others` may satisfy a component's imports.
std::vector<EngineFit> engine_fits(const std::vector<Shim>& shims, const Wasm& wasm, const std::vector<Wasm>& others);

}  // namespace wherry::cli
