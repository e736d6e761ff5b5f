// The part of `wherry install` that the installer's DaemonSet shares.
#pragma once

#include "node/plan.h"

namespace wherry::cli {

// Shows the edits and makes them. They are undone if containerd would then refuse its files or lose a setting.
void carry_out(const Node& node, const Plan& plan);

// Names each runtime that was left to Spin's own shim.
void remark_on_rivals(const Node& node, const std::vector<Shim>& shims);

}  // namespace wherry::cli
