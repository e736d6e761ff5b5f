// Checking that content is Wasm, and reading its interface.
#pragma once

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

}  // namespace wherry::cli
