// The edits by which a node's containerd gains or loses the shims at its next start. Nothing is written here.
#pragma once

#include <vector>

#include "node/node.h"
#include "node/shims.h"

namespace wherry::cli {

struct Plan {
  std::vector<FileEdit> edits;  // Only those that change something.
  bool repairs = false;         // It takes out a file of an earlier install, which hid some of the node's settings.
};

// Refuses, with the reason, where no safe edit would last.
Plan plan_install(const Node& node, const std::vector<Shim>& shims);

std::vector<FileEdit> plan_uninstall(const Node& node);

}  // namespace wherry::cli
