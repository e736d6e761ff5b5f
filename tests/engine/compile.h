// A module that ends with `compile:WORD` tells the scripted compiler what to do first:
//   hold   wait for SIGUSR1            spin   use the CPU for ever
//   fail   refuse the module           flood  fill memory files, which no limit of the process counts
//   bloat  write 8 MiB more code
// `compile:QUICK/OPTIMISED` gives each tier a word of its own.
#pragma once

#include "wherry/engine.h"

namespace wherry::scripted {

void obey_module(const CompileJob& job);

}  // namespace wherry::scripted
