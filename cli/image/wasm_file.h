// Checking that content is Wasm, and which engines can run it.
#pragma once

#include <string>
#include <vector>

#include "io/content.h"
#include "wherry/wasm.h"

namespace wherry::cli {

struct Wasm {
  bool is_component = false;
  WasmInterface interface;

  // The name that Go and the CNCF specification give its platform.
  const char* os() const { return is_component ? "wasip2" : "wasip1"; }
};

bool is_wasm(const Content& content);

// Refuses anything but a binary module or component of a size that the shims take, and says what it is instead.
Wasm read_wasm(const Content& content);

struct EngineFit {
  std::string engine;
  std::string obstacle;  // Empty when the engine can run the Wasm.
  std::string plugin;    // What the node must have for that, if anything.
};

// Judged by the imports, which the exports of the image's `others` may satisfy.
std::vector<EngineFit> engine_fits(const Wasm& wasm, const std::vector<Wasm>& others);

}  // namespace wherry::cli
