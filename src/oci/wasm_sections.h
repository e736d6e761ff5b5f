// What a Wasm module or component asks for and offers, read without an engine. This is no validation: only the
// section headers and the import and export sections are touched.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "wherry/blob.h"

namespace wherry {

inline constexpr std::string_view kWasiModule = "wasi_snapshot_preview1";

// Top-level names, in the file's order. A module's imports are the modules that it imports from, each once, such as
// `wasi_snapshot_preview1`. A component's names are like `wasi:cli/run@0.2.0`. They are not checked to be UTF-8.
struct WasmInterface {
  std::vector<std::string> imports;
  std::vector<std::string> exports;
  std::vector<std::string> wasi_calls;  // What a module imports from kWasiModule.
};

// Throws Code::InvalidArgument, with the offset, when the bytes are malformed or cut short.
WasmInterface read_interface(Bytes wasm);

}  // namespace wherry
