// The runtimes in containerd's configuration that run a Wherry shim.
#pragma once

#include <string>
#include <vector>

#include "node/containerd_config.h"
#include "node/shims.h"
#include "wherry/options.h"

namespace wherry::cli {

struct Runtime {
  std::string name;
  Shim shim;
};

// Those of a shim's type, and those whose `runtime_path` is a Wherry shim, wherever that is.
std::vector<Runtime> find_runtimes(const ContainerdConfig& config, const std::vector<Shim>& shims);

// An error names the runtime.
Options options_of(const ContainerdConfig& config, const std::string& runtime);

}  // namespace wherry::cli
