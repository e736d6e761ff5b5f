#include "node/runtimes.h"

#include <algorithm>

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
    } else if (const auto shim = std::ranges::find(shims, type, &Shim::runtime_type); shim != shims.end()) {
      runtimes.push_back({name, *shim});
    }
  }
  return runtimes;
}

Options options_of(const ContainerdConfig& config, const std::string& runtime) {
  try {
    return parse_library_options(config.runtime_options(runtime));
  } catch (const Error& error) {
    fail(error.code(), "the runtime {}: {}", runtime, error.what());
  }
}

}  // namespace wherry::cli
