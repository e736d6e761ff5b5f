// A compile job's inputs as one Wasm binary.
#pragma once

#include <wasm.h>

#include <deque>
#include <string>
#include <vector>

#include "wherry/engine.h"
#include "wherry/wasm.h"

namespace wherry {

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

// Text is assembled, and components are composed. The bytes stay valid while this lives.
class Binary {
 public:
  explicit Binary(const std::vector<CompileInput>& inputs);

  Bytes bytes() const { return bytes_; }

 private:
  Bytes assemble(const CompileInput& input);
  void compose(const std::vector<CompileInput>& inputs);

  std::deque<ByteVector> buffers_;
  Bytes bytes_;
};

// read_interface, with `name` in its errors.
WasmInterface interface_of(Bytes component, const std::string& name);

}  // namespace wherry
