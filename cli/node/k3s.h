// k3s writes containerd's configuration anew at each start, from a Go template. So the shims go into a drop-in file
// where that configuration imports them, and otherwise into the template.
#pragma once

#include <string>
#include <vector>

#include "node/registration.h"

namespace wherry::cli {

// `given` is the value of --config.
bool is_k3s(const std::string& given);

std::vector<FileEdit> register_in_k3s(const ContainerdConfig& rendered, const std::string& given,
                                      const std::vector<Shim>& shims);
std::vector<FileEdit> unregister_from_k3s(const std::string& given);

}  // namespace wherry::cli
