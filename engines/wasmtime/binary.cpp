#include "binary.h"

#include <wasmtime/wat.h>

#include <algorithm>
#include <string_view>

#include "composition.h"
#include "errors.h"
#include "lend.h"

namespace wherry {

WasmInterface interface_of(Bytes component, const std::string& name) {
  try {
    return read_interface(component);
  } catch (const Error& error) {
    throw Error(error.code(), "compile " + name + ": " + error.what());
  }
}

Binary::Binary(const std::vector<CompileInput>& inputs) : bytes_(assemble(inputs.front())) {
  if (inputs.size() > 1 && format_of(bytes_) == Format::Component) compose(inputs);
}

Bytes Binary::assemble(const CompileInput& input) {
  const Bytes source = input.blob.bytes();
  if (format_of(source) != Format::Text) return source;
  const std::string_view text = wat_of(source);
  throw_if(wasmtime_wat2wasm(text.data(), text.size(), buffers_.emplace_back().out()), Code::InvalidArgument,
           "parse " + input.name);
  return buffers_.back().bytes();
}

void Binary::compose(const std::vector<CompileInput>& inputs) {
  std::vector<ComponentLayer> layers;
  std::vector<bridge::Input> parts;
  for (const CompileInput& input : inputs) {
    const Bytes component = parts.empty() ? bytes_ : assemble(input);
    const auto is_same = [&](const bridge::Input& part) {
      return std::ranges::equal(Bytes(part.component.data, part.component.size), component);
    };
    if (std::ranges::any_of(parts, is_same)) continue;
    layers.push_back({input.name, interface_of(component, input.name)});
    parts.push_back({bridge::lend_text(input.name), bridge::lend(component)});
  }
  const std::vector<Wire> matched = match_imports(layers);
  if (matched.empty()) return;

  std::vector<bridge::Wire> wires;
  wires.reserve(matched.size());
  for (const Wire& wire : matched) {
    wires.push_back({wire.importer, bridge::lend_text(wire.wanted), wire.exporter, bridge::lend_text(wire.offered)});
  }
  const std::vector<bridge::Text> exports = bridge::lend_each(layers.front().interface.exports);
  ByteVector& composed = buffers_.emplace_back();
  throw_if(bridge::wherry_compose(bridge::lend(parts), bridge::lend(wires), bridge::lend(exports), composed.out()),
           Code::InvalidArgument, "compose the image's components");
  bytes_ = composed.bytes();
}

}  // namespace wherry
