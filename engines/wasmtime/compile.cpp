#include "compile.h"

#include <unistd.h>

#include <cstring>
#include <deque>
#include <string_view>
#include <wasmtime/component/component.hh>
#include <wasmtime/module.hh>

#include "config.h"
#include "errors.h"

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

// The job's inputs as one binary, which stays valid while this lives.
class Binary {
 public:
  explicit Binary(const std::vector<CompileInput>& inputs) : bytes_(assemble(inputs.front())) {
    if (inputs.size() == 1 || format_of(bytes_) != Format::Component) return;
    std::vector<bridge::Input> components{{bridge::lend(inputs.front().name), bridge::lend(bytes_)}};
    for (const CompileInput& input : std::span(inputs).subspan(1)) {
      components.push_back({bridge::lend(input.name), bridge::lend(assemble(input))});
    }
    throw_if(bridge::wherry_compose(bridge::lend(components), buffers_.emplace_back().out()), Code::InvalidArgument,
             "compose the image's components");
    bytes_ = buffers_.back().bytes();
  }

  Bytes bytes() const { return bytes_; }

 private:
  Bytes assemble(const CompileInput& input) {
    const Bytes source = input.blob.bytes();
    if (format_of(source) != Format::Text) return source;
    std::string_view text(reinterpret_cast<const char*>(source.data()), source.size());
    if (constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF"; text.starts_with(kByteOrderMark)) {
      text.remove_prefix(kByteOrderMark.size());
    }
    throw_if(wasmtime_wat2wasm(text.data(), text.size(), buffers_.emplace_back().out()), Code::InvalidArgument,
             "parse " + input.name);
    return buffers_.back().bytes();
  }

  std::deque<ByteVector> buffers_;
  Bytes bytes_;
};

}  // namespace

void compile_guest(const CompileJob& job) {
  const Binary binary(job.inputs);
  const Bytes wasm = binary.bytes();
  const std::string operation = "compile " + job.inputs.front().name;

  Shape shape;
  std::memset(&shape, 0, sizeof shape);  // The padding is stored too.
  shape.component = format_of(wasm) == Format::Component;
  if (shape.component) shape.outline = bridge::wherry_outline(bridge::lend(wasm));
  wasmtime::Engine engine(make_config(job.options, shape.outline));

  ByteVector code;
  if (shape.component) {
    wasmtime_component_t* raw = nullptr;
    throw_if(wasmtime_component_new(engine.capi(), wasm.data(), wasm.size(), &raw), Code::InvalidArgument, operation);
    const wasmtime::component::Component component(raw);
    shape.resources = bridge::wherry_resources(raw);
    throw_if(wasmtime_component_serialize(raw, code.out()), Code::Internal, operation);
  } else {
    wasmtime_module_t* raw = nullptr;
    throw_if(wasmtime_module_new(engine.capi(), wasm.data(), wasm.size(), &raw), Code::InvalidArgument, operation);
    const wasmtime::Module module(raw);
    throw_if(wasmtime_module_serialize(raw, code.out()), Code::Internal, operation);
  }
  job.write(code.bytes());
  job.write({reinterpret_cast<const std::uint8_t*>(&shape), sizeof shape});
}

Shape shape_of(const Blob& compiled) {
  Shape shape{};
  const auto offset = static_cast<off_t>(compiled.size() - sizeof shape);
  if (::pread(compiled.fd(), &shape, sizeof shape, offset) != sizeof shape) {
    throw Error(Code::DataLoss, std::string(kLoading) + ": it is truncated");
  }
  return shape;
}

}  // namespace wherry
