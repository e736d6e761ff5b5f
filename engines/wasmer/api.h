// Helpers for Wasmer's C API. Each process compiles or runs one module and then ends, so handles are never deleted.
#pragma once

#include <wasmer.h>

#include <span>
#include <string>
#include <string_view>

#include "wherry/blob.h"
#include "wherry/error.h"
#include "wherry/options.h"

namespace wherry::wasmer {

wasm_store_t* make_store(const Options& options);

// Throws "OPERATION: CAUSE", with the cause from Wasmer's last error.
[[noreturn]] void fail(Code code, const std::string& operation);

// Passes on a result, unless it is null or false.
template <typename Result>
Result check(Result result, Code code, const std::string& operation) {
  if (!result) fail(code, operation);
  return result;
}

wasm_byte_vec_t lend(Bytes bytes);

inline auto items(const auto& vector) { return std::span(vector.data, vector.size); }
inline std::string text_of(const wasm_name_t* name) { return {name->data, name->size}; }

}  // namespace wherry::wasmer
