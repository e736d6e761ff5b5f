// Reading a Wasm module or component without an engine. This is no validation: only the headers of sections and the
// imports and exports, with their types, are touched. Malformed bytes throw Code::InvalidArgument, with the offset.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "wherry/blob.h"

namespace wherry {

inline constexpr std::size_t kWasmHeaderSize = 8;

struct WasmSection {
  static constexpr std::uint8_t kCustom = 0;

  std::uint8_t id = kCustom;
  Bytes content;
  Bytes whole;  // With the id and the size.
};

void for_each_section(Bytes wasm, const std::function<void(const WasmSection&)>& visit);

// Top-level names, in the file's order. A module's imports are the modules that it imports from, each once, such as
// `wasi_snapshot_preview1`. A component's names are like `wasi:cli/run@0.2.0`. They are not checked to be UTF-8.
struct WasmInterface {
  std::vector<std::string> imports;
  std::vector<std::string> exports;
};

WasmInterface read_interface(Bytes wasm);

struct WasmImport {
  std::string module;  // For a component, the interface.
  std::string name{};  // The item in it. Empty for a whole interface.
  std::string type{};  // In a module: a function's, such as `(i32, i64) -> i32`, or else the kind, such as `a memory`.
};

// What decides whether a guest links.
struct Linkage {
  bool is_component = false;
  WasmInterface interface;
  std::vector<WasmImport> imports;  // Without those of a component that hold only types, and so need no provider.
  std::map<std::string, std::size_t> parameter_counts;  // Of the functions that a module exports.
};

Linkage parse_linkage(Bytes wasm);

// Whether parse_linkage reads the sections with this id.
bool is_linkage_section(Format format, std::uint8_t id);

// A source of Format::Text as an assembler wants it, which is without a byte-order mark.
std::string_view wat_of(Bytes source);

}  // namespace wherry
