// Turns a job's inputs into compiled code: Wasmtime's own format, followed by a Shape.
#pragma once

#include "wherry/engine.h"

namespace wherry {

// Changes whenever the same input would be compiled to other code, or stored differently.
inline constexpr const char* kCompiledFormat = "4";

void compile_guest(const CompileJob& job);

}  // namespace wherry
