// Turns a job's inputs into compiled code: Wasmtime's own format, followed by a Shape.
#pragma once

#include "wherry/engine.h"

namespace wherry {

// Changes whenever the same input would be compiled to other code, or stored differently.
inline constexpr const char* kCompiledFormat = "4";

void compile_guest(const CompileJob& job);

// For an engine that makes the binary of the job's inputs, and checks its imports, by itself.
void compile_binary(const CompileJob& job, Bytes wasm);

}  // namespace wherry
