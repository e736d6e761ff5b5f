// Turns a job's inputs into compiled code: Wasmtime's own format, followed by a Shape.
#pragma once

#include "bridge.h"
#include "wherry/engine.h"

namespace wherry {

// What the runtime must know of compiled code before it can create the engine that loads it.
struct Shape {
  bool component;
  bridge::Outline outline;
  bridge::Resources resources;
};

// Changes whenever the same input would be compiled to other code, or stored differently.
inline constexpr const char* kCompiledFormat = "2";

inline constexpr const char* kLoading = "load the compiled code";

void compile_guest(const CompileJob& job);
Shape shape_of(const Blob& compiled);

}  // namespace wherry
