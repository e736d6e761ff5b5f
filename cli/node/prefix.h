// Putting Wherry's files on a node.
#pragma once

#include <string>

namespace wherry::cli {

// The first of the usual places whose file system can be written to and run from.
std::string choose_prefix();

// Each file arrives by a rename, so a pod that starts meanwhile never meets half a shim.
void copy_to_prefix(const std::string& tree, const std::string& prefix);

}  // namespace wherry::cli
