// Doing to a guest what Create would, short of a container, to learn whether it would start. Any user may. The engine
// gets the guest's bytes only in child processes, which are confined as far as that user can confine them.
#pragma once

#include "options/options.h"
#include "shim/command_line.h"
#include "source/candidate.h"
#include "wherry/linking.h"

namespace wherry {

// Loads and links the guest, and throws what Create would. What the engine needs compiled and `guest` lacks is compiled
// first, and kept nowhere. Code::Unimplemented says that there is no telling.
void rehearse(const Engine& engine, const Settings& settings, Candidate guest, Occasion occasion);

int rehearsal_main(Engine& engine, const CommandLine& line);

}  // namespace wherry
