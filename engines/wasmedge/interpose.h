// WasmEdge has no hooks for its system calls. A function that the runner defines takes the place of the C library's,
// for WasmEdge and its plugins alike, and passes the call on to this.
#pragma once

#include <dlfcn.h>

namespace wherry::wasmedge {

template <typename Function>
Function* original(const char* symbol) {
  return reinterpret_cast<Function*>(::dlsym(RTLD_NEXT, symbol));
}

}  // namespace wherry::wasmedge
