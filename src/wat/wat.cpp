#include "wherry/wat.h"

#include <wabt/binary-writer.h>
#include <wabt/ir.h>
#include <wabt/stream.h>
#include <wabt/validator.h>
#include <wabt/wast-parser.h>

#include <string_view>

#include "wherry/error.h"
#include "wherry/wasm.h"

namespace wherry {
namespace {

std::vector<std::uint8_t> without_custom_sections(Bytes wasm, const std::string& name) {
  std::vector<std::uint8_t> kept(wasm.begin(), wasm.begin() + kWasmHeaderSize);
  kept.reserve(wasm.size());  // Growing would copy it, and only what is filled takes memory.
  try {
    for_each_section(wasm, [&](const WasmSection& section) {
      if (section.id != WasmSection::kCustom) kept.insert(kept.end(), section.whole.begin(), section.whole.end());
    });
  } catch (const Error& error) {
    throw Error(error.code(), "load " + name + ": " + error.what());
  }
  return kept;
}

std::vector<std::uint8_t> assemble(Bytes source, const std::string& name) {
  const std::string_view text = wat_of(source);
  wabt::Features features;
  features.EnableAll();  // The engine's validator applies the options.
  wabt::WastParseOptions options(features);
  wabt::Errors errors;
  std::unique_ptr<wabt::Module> module;
  const auto lexer = wabt::WastLexer::CreateBufferLexer(name, text.data(), text.size(), &errors);
  wabt::MemoryStream binary;
  if (wabt::Succeeded(wabt::ParseWatModule(lexer.get(), &module, &errors, &options)) &&
      wabt::Succeeded(wabt::ValidateModule(module.get(), &errors, features)) &&
      wabt::Succeeded(wabt::WriteBinaryModule(&binary, module.get(), {features, true, false, false}))) {
    return std::move(binary.output_buffer().data);
  }
  if (text.find("(component") != std::string_view::npos) {
    throw Error(Code::InvalidArgument, name + " is a component; this engine runs only modules");
  }
  const std::string cause =
      errors.empty() ? "invalid text" : "line " + std::to_string(errors[0].loc.line) + ": " + errors[0].message;
  throw Error(Code::InvalidArgument, "parse " + name + ": " + cause);
}

}  // namespace

std::vector<std::uint8_t> plain_module(Bytes source, const std::string& name) {
  switch (format_of(source)) {
    case Format::Module:
      return without_custom_sections(source, name);
    case Format::Text:
      return without_custom_sections(assemble(source, name), name);
    default:
      throw Error(Code::InvalidArgument, name + " is not a WebAssembly module");
  }
}

}  // namespace wherry
