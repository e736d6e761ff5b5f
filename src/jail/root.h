// Leaving the host's files behind, and hiding what the guest must not see of the rest.
#pragma once

#include "oci/spec.h"
#include "wherry/engine.h"

namespace wherry {

// A procfs that arrives after the start cannot be covered. The guest's own paths never lead onto one, but a plugin
// opens files for the guest without that check. enter_root calls this, and so must an exec.
void refuse_plugins_beside_late_mounts(const Spec& spec, Needs needs);

// `proc` is a procfs that shows this process.
void enter_root(const Spec& spec, const Options& options, Needs needs, int root, int proc);

// For an exec, whose mount namespace is already complete.
void change_root(int root);

}  // namespace wherry
