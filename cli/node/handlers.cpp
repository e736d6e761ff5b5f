#include "node/handlers.h"

#include <algorithm>

namespace wherry::cli {
namespace {

// What containerd runs for a runtime that has only the shim's type.
std::optional<std::string> found_by_type(const ContainerdConfig& config, const Shim& shim, const std::string& runtime) {
  if (config.runtime_string(runtime, {"runtime_type"}) != shim.runtime_type()) return std::nullopt;
  if (!config.daemon || !config.daemon->search_path) return shim.default_path();
  return find_on_path(*config.daemon->search_path, shim.file_name());
}

}  // namespace

// spin-operator and k3s expect the first, and runtime-class-manager the second.
std::vector<std::string> shared_handlers(const Shim& shim) {
  if (shim.engine != "spin") return {};
  return {"spin", "spin-v2"};
}

std::optional<std::string> rival_in(const ContainerdConfig& config, const Shim& shim, const std::string& runtime) {
  if (std::ranges::count(shared_handlers(shim), runtime) == 0) return std::nullopt;
  const std::string path = config.runtime_string(runtime, {"runtime_path"});
  std::optional<std::string> program = path.empty() ? other_program(config, shim, runtime) : path;
  if (!program) program = found_by_type(config, shim, runtime);
  return program && !shim_at(*program) ? program : std::nullopt;
}

std::vector<std::string> handlers_of(const ContainerdConfig& config, const Shim& shim) {
  std::vector<std::string> handlers = shared_handlers(shim);
  if (handlers.empty()) return {shim.engine};
  std::erase_if(handlers, [&](const std::string& runtime) {
    return other_program(config, shim, runtime) || rival_in(config, shim, runtime);
  });
  handlers.emplace_back(kOwnSpinHandler);
  return handlers;
}

std::optional<std::string> other_program(const ContainerdConfig& config, const Shim& shim, const std::string& runtime) {
  std::string type = config.runtime_string(runtime, {"runtime_type"});
  std::string path = config.runtime_string(runtime, {"runtime_path"});
  if (!type.empty() && type != shim.runtime_type() && !shim.is_at(type)) return type;
  if (!path.empty() && !shim.is_at(path)) return path;
  return std::nullopt;
}

}  // namespace wherry::cli
