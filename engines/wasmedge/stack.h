// Turns endless recursion into a trap. Left alone, WasmEdge's compiled code dies of SIGSEGV, and its interpreter takes
// all the memory that it can get.
#pragma once

#include "wherry/options.h"

namespace wherry::wasmedge {

// For a guest that this thread will run through on_guest_stack().
void trap_on_stack_overflow(const Options& options);

}  // namespace wherry::wasmedge
