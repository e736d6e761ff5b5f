#include "image/wasm_file.h"

#include "io/terminal.h"
#include "oci/image.h"
#include "sys/fail.h"

namespace wherry::cli {

bool is_wasm(const Content& content) {
  const Format format = content.format();
  return format == Format::Module || format == Format::Component;
}

Wasm read_wasm(const Content& content) {
  const Format format = content.format();
  if (format == Format::Text) {
    fail(Code::InvalidArgument, "{} is text, not binary Wasm; assemble it with `wasm-tools parse`", content.name());
  }
  if (format == Format::Native) {
    fail(Code::InvalidArgument, "{} is native or precompiled code, not Wasm; build it for a WASI target",
         content.name());
  }
  if (format == Format::Other) fail(Code::InvalidArgument, "{} is not a Wasm module or component", content.name());
  if (content.size() > kMaxWasmSize) {
    fail(Code::ResourceExhausted, "{} is larger than the limit of {} for Wasm", content.name(),
         size_text(kMaxWasmSize));
  }
  try {
    return {format == Format::Component, read_interface(content.bytes())};
  } catch (const Error& error) {
    fail(error.code(), "{}: {}", content.name(), error.what());
  }
}

}  // namespace wherry::cli
