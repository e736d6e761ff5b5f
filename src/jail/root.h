// Leaving the host's files behind, and hiding what the guest must not see of the rest.
#pragma once

#include "oci/spec.h"
#include "wherry/engine.h"

namespace wherry {

// `proc` is a procfs that shows this process.
void enter_root(const Spec& spec, const Options& options, Needs needs, int root, int proc);

// For an exec, whose mount namespace is already complete.
void change_root(int root);

}  // namespace wherry
