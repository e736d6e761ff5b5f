#include "compile.h"

#include <algorithm>
#include <deque>
#include <string_view>
#include <wasmtime/component/component.hh>
#include <wasmtime/module.hh>

#include "bulk_memory.h"
#include "composition.h"
#include "config.h"
#include "errors.h"
#include "lend.h"
#include "link_check.h"
#include "names.h"
#include "shape.h"
#include "wasi_alias.h"

namespace wherry {
namespace {

// Bytes that Wasmtime allocated.
class ByteVector {
 public:
  ByteVector() = default;
  ByteVector(const ByteVector&) = delete;
  ByteVector& operator=(const ByteVector&) = delete;
  ~ByteVector() { wasm_byte_vec_delete(&vector_); }

  wasm_byte_vec_t* out() { return &vector_; }
  Bytes bytes() const { return {reinterpret_cast<const std::uint8_t*>(vector_.data), vector_.size}; }

 private:
  wasm_byte_vec_t vector_{};
};

WasmInterface interface_of(Bytes component, const std::string& name) {
  try {
    return read_interface(component);
  } catch (const Error& error) {
    throw Error(error.code(), "compile " + name + ": " + error.what());
  }
}

Outline outline_of(Bytes component, const std::string& name) {
  using std::ranges::any_of;
  const WasmInterface names = interface_of(component, name);
  return {.handler = any_of(names.exports, is_handler_02) || any_of(names.exports, is_handler_03),
          .concurrent = any_of(names.imports, is_wasi_03) || any_of(names.exports, is_wasi_03) ||
                        bridge::wherry_uses_concurrency(bridge::lend(component))};
}

// The job's inputs as one binary, which stays valid while this lives.
class Binary {
 public:
  explicit Binary(const std::vector<CompileInput>& inputs) : bytes_(assemble(inputs.front())) {
    if (inputs.size() > 1 && format_of(bytes_) == Format::Component) compose(inputs);
  }

  Bytes bytes() const { return bytes_; }

 private:
  Bytes assemble(const CompileInput& input) {
    const Bytes source = input.blob.bytes();
    if (format_of(source) != Format::Text) return source;
    const std::string_view text = wat_of(source);
    throw_if(wasmtime_wat2wasm(text.data(), text.size(), buffers_.emplace_back().out()), Code::InvalidArgument,
             "parse " + input.name);
    return buffers_.back().bytes();
  }

  void compose(const std::vector<CompileInput>& inputs) {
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

  std::deque<ByteVector> buffers_;
  Bytes bytes_;
};

void write_component(const CompileJob& job, const wasmtime::component::Component& component) {
  const std::uint8_t* start = nullptr;
  const std::uint8_t* end = nullptr;
  bridge::wherry_component_image_range(component.capi(), &start, &end);
  job.write({start, end});
}

void write_module(const CompileJob& job, const wasmtime::Module& module) {
  void* start = nullptr;
  void* end = nullptr;
  wasmtime_module_image_range(module.capi(), &start, &end);
  job.write({static_cast<const std::uint8_t*>(start), static_cast<const std::uint8_t*>(end)});
}

}  // namespace

void compile_guest(const CompileJob& job) {
  const Binary binary(job.inputs);
  Bytes wasm = binary.bytes();
  const std::string operation = "compile " + job.inputs.front().name;
  check_binary_imports(wasm, job.inputs.front().name);

  Shape shape{.component = format_of(wasm) == Format::Component, .tier = job.tier};
  if (shape.component) shape.outline = outline_of(wasm, job.inputs.front().name);
  const std::vector<std::uint8_t> aliased = shape.component ? with_wasi_alias(wasm) : std::vector<std::uint8_t>();
  if (!aliased.empty()) wasm = aliased;
  std::vector<std::uint8_t> split;
  if (shape.outline.handler && needs_bulk_memory_split(wasm)) wasm = split = split_bulk_memory(wasm);
  wasmtime::Engine engine = make_compiling_engine(job.options, shape, wasm);
  // Winch would go through every other function before it reported one that it cannot compile.
  if (job.tier == Tier::Quick) {
    throw_if(bridge::wherry_validate(engine.capi(), bridge::lend(wasm)), Code::InvalidArgument, operation);
  }

  if (shape.component) {
    wasmtime_component_t* raw = nullptr;
    throw_if(wasmtime_component_new(engine.capi(), wasm.data(), wasm.size(), &raw), Code::InvalidArgument, operation);
    shape.resources = bridge::wherry_resources(raw);
    write_component(job, wasmtime::component::Component(raw));
  } else {
    wasmtime_module_t* raw = nullptr;
    throw_if(wasmtime_module_new(engine.capi(), wasm.data(), wasm.size(), &raw), Code::InvalidArgument, operation);
    write_module(job, wasmtime::Module(raw));
  }
  const ShapeTrailer trailer = trailer_of(shape);
  job.write({reinterpret_cast<const std::uint8_t*>(trailer.data()), sizeof trailer});
}

}  // namespace wherry
