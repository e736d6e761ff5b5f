#include "binary.h"

#include <wabt/binary-writer.h>
#include <wabt/ir.h>
#include <wabt/stream.h>
#include <wabt/validator.h>
#include <wabt/wast-parser.h>

#include <optional>
#include <string_view>

#include "wherry/error.h"

namespace wherry::wasmedge {
namespace {

constexpr std::size_t kHeaderSize = 8;
constexpr std::uint8_t kCustomSection = 0;

// The length of the first section with its id and size, if all of it is there.
std::optional<std::size_t> section_length(Bytes rest) {
  std::uint64_t size = 0;
  for (std::size_t at = 1; at < rest.size() && at <= 5; ++at) {
    size |= std::uint64_t{rest[at] & 0x7fU} << (7 * (at - 1));
    if ((rest[at] & 0x80U) != 0) continue;
    if (size >= rest.size() - at) break;
    return at + 1 + size;
  }
  return std::nullopt;
}

std::vector<std::uint8_t> without_custom_sections(Bytes wasm, const std::string& name) {
  std::vector<std::uint8_t> kept(wasm.begin(), wasm.begin() + kHeaderSize);
  for (std::size_t at = kHeaderSize; at < wasm.size();) {
    const std::optional<std::size_t> length = section_length(wasm.subspan(at));
    if (!length) {
      throw Error(Code::InvalidArgument,
                  "load " + name + ": unexpected end of the section at offset " + std::to_string(at));
    }
    const Bytes section = wasm.subspan(at, *length);
    if (section.front() != kCustomSection) kept.insert(kept.end(), section.begin(), section.end());
    at += *length;
  }
  return kept;
}

std::vector<std::uint8_t> assemble(Bytes source, const std::string& name) {
  std::string_view text(reinterpret_cast<const char*>(source.data()), source.size());
  if (text.starts_with("\xEF\xBB\xBF")) text.remove_prefix(3);

  wabt::Features features;
  features.EnableAll();  // WasmEdge's validator applies the options.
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
    throw Error(Code::InvalidArgument, name + " is a component; run it with io.containerd.wasmtime.v1");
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

}  // namespace wherry::wasmedge
