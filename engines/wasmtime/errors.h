// From Wasmtime's errors to the library's.
#pragma once

#include <string>
#include <wasmtime/error.hh>

#include "wherry/error.h"

namespace wherry {

// The error and its causes on one line.
std::string one_line(const std::string& message);

// Takes over `error`, and throws "OPERATION: CAUSE" unless it is null.
void throw_if(wasmtime_error_t* error, Code code, const std::string& operation);

template <typename Value>
Value value_of(wasmtime::Result<Value> result, Code code, const std::string& operation) {
  if (!result) throw_if(result.err().capi_release(), code, operation);
  return result.ok();
}

}  // namespace wherry
