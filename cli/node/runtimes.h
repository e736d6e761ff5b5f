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

// Those, and one without a name for each shim that no runtime runs, as `ctr` and Docker may.
std::vector<Runtime> with_unregistered(std::vector<Runtime> runtimes, const std::vector<Shim>& shims);

// What the shim's file and the runtime's table come to. An error names the runtime.
Options options_of(const ContainerdConfig& config, const Runtime& runtime);

}  // namespace wherry::cli
