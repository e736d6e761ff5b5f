// The whole of a shim's `main`.
#pragma once

#include "wherry/engine.h"

namespace wherry {

// Plays the role that the command line asks for, and returns the process's exit code. Call it before starting threads.
int shim_main(Engine& engine, int argc, char** argv);

}  // namespace wherry
