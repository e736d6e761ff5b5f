#include "compile.h"

#include <algorithm>
#include <wasmtime/component/component.hh>
#include <wasmtime/module.hh>

#include "binary.h"
#include "bulk_memory.h"
#include "config.h"
#include "errors.h"
#include "lend.h"
#include "link_check.h"
#include "names.h"
#include "shape.h"
#include "wasi_alias.h"

namespace wherry {
namespace {

Outline outline_of(Bytes component, const std::string& name) {
  using std::ranges::any_of;
  const WasmInterface names = interface_of(component, name);
  return {.handler = any_of(names.exports, is_handler_02) || any_of(names.exports, is_handler_03),
          .concurrent = any_of(names.imports, is_wasi_03) || any_of(names.exports, is_wasi_03) ||
                        bridge::wherry_uses_concurrency(bridge::lend(component))};
}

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
  check_binary_imports(binary.bytes(), job.inputs.front().name);
  compile_binary(job, binary.bytes());
}

void compile_binary(const CompileJob& job, Bytes wasm) {
  const std::string operation = "compile " + job.inputs.front().name;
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
