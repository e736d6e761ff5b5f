#include "node/runtimes.h"

#include <algorithm>

#include "node/handlers.h"
#include "options/node_options.h"
#include "options/options.h"
#include "sys/fail.h"

namespace wherry::cli {

std::vector<Runtime> find_runtimes(const ContainerdConfig& config, const std::vector<Shim>& shims) {
  std::vector<Runtime> runtimes;
  for (const auto& name : config.runtime_names()) {
    const std::string type = config.runtime_string(name, {"runtime_type"});
    const std::string path = type.starts_with('/') ? type : config.runtime_string(name, {"runtime_path"});
    if (!path.empty()) {
      if (const auto shim = shim_at(path)) runtimes.push_back({name, *shim});
    } else if (const auto shim = std::ranges::find(shims, type, &Shim::runtime_type);
               shim != shims.end() && !rival_in(config, *shim, name)) {
      runtimes.push_back({name, *shim});
    }
  }
  return runtimes;
}

std::vector<Runtime> with_unregistered(std::vector<Runtime> runtimes, const std::vector<Shim>& shims) {
  for (const Shim& shim : shims) {
    const auto runs_it = [&](const Runtime& runtime) { return runtime.shim.engine == shim.engine; };
    if (std::ranges::none_of(runtimes, runs_it)) runtimes.push_back({"", shim});
  }
  return runtimes;
}

Options options_of(const ContainerdConfig& config, const Runtime& runtime) {
  try {
    return parse_library_options(node_options(runtime.shim.engine, config.runtime_options(runtime.name)));
  } catch (const Error& error) {
    if (runtime.name.empty()) throw;
    fail(error.code(), "the runtime {}: {}", runtime.name, error.what());
  }
}

}  // namespace wherry::cli
