// A compile job: the process that sees one entry of the cache through, for all of the node's shims that want it. It
// takes a place in the queue, runs the compiler, publishes the code, answers its callers and ends. It belongs to none
// of them, so it outlives their deadlines.
#pragma once

#include "wherry/engine.h"

namespace wherry {

inline constexpr const char* kJobRole = "job";

int job_main(const Engine& engine);

}  // namespace wherry
