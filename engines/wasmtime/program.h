// Compiled code, loaded into an engine and ready to run.
#pragma once

#include <memory>

#include "compile.h"
#include "wherry/engine.h"

namespace wherry {

class Program {
 public:
  Program() = default;
  Program(const Program&) = delete;
  Program& operator=(const Program&) = delete;
  virtual ~Program() = default;

  virtual Outcome run(const RuntimeContext& context) = 0;
};

// These map the cache's file, so replicas share its code, and memories start as copy-on-write views of it.
std::unique_ptr<Program> load_module(const RuntimeContext& context, const Blob& compiled);
std::unique_ptr<Program> load_component(const RuntimeContext& context, const Blob& compiled, const Shape& shape);

}  // namespace wherry
