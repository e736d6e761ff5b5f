#include "oci/wasm_reader.h"

namespace wherry {

void for_each_section(Bytes wasm, const std::function<void(const WasmSection&)>& visit) {
  const Format format = format_of(wasm);
  if (format != Format::Module && format != Format::Component) {
    fail(Code::InvalidArgument, "not a binary Wasm module or component");
  }
  for (WasmReader file(wasm.subspan(kWasmHeaderSize), kWasmHeaderSize); !file.at_end();) visit(file.section());
}

void read_sections(Bytes wasm, const std::function<bool(std::uint8_t id, WasmReader&)>& read) {
  for_each_section(wasm, [&](const WasmSection& found) {
    WasmReader section(found.content, found.content.data() - wasm.data());
    if (read(found.id, section) && !section.at_end()) section.refuse("a section is longer than its content");
  });
}

WasmInterface read_interface(Bytes wasm) {
  return (format_of(wasm) == Format::Component ? read_component : read_module)(wasm, Detail::Names).interface;
}

Linkage parse_linkage(Bytes wasm) {
  return (format_of(wasm) == Format::Component ? read_component : read_module)(wasm, Detail::Types);
}

bool is_linkage_section(Format format, std::uint8_t id) {
  if (format == Format::Component) {
    using namespace component_section;
    return id == kAlias || id == kType || id == kImport || id == kExport;
  }
  using namespace module_section;
  return id == kType || id == kImport || id == kFunction || id == kExport;
}

}  // namespace wherry
