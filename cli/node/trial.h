// `wherry doctor --run`: a small guest, run through containerd as a runtime's containers are.
#pragma once

#include "node/runtimes.h"

namespace wherry::cli {

// Throws unless the guest's output and exit code arrive, or a Spin app begins to serve. It leaves only its compiled
// code.
void run_trial(const ContainerdConfig& config, const Runtime& runtime);

}  // namespace wherry::cli
