// Turns endless recursion into a trap. Left alone, WasmEdge's compiled code dies of SIGSEGV, and its interpreter takes
// all the memory that it can get.
#pragma once

#include <functional>

#include "loader.h"
#include "wherry/engine.h"

namespace wherry::wasmedge {

// After such a trap the guest's frames are abandoned, so the process must end.
Outcome with_stack_limit(const Program& program, const std::function<Outcome()>& guest);

}  // namespace wherry::wasmedge
