#include "image/engine_fit.h"

#include <algorithm>
#include <set>

#include "sys/text.h"

namespace wherry::cli {
namespace {

std::string_view without_version(std::string_view name) { return name.substr(0, name.find('@')); }

bool matches(std::string_view pattern, std::string_view name) {
  return pattern.ends_with('*') ? name.starts_with(pattern.substr(0, pattern.size() - 1)) : name == pattern;
}

const ProvidedImport* provider_of(const Abilities& engine, const Wasm& wasm, std::string_view import) {
  // An engine for components gives its interfaces, which have a colon in their names, to no module.
  if (engine.runs_components && !wasm.is_component && import.find(':') != std::string_view::npos) return nullptr;
  const auto found = std::ranges::find_if(engine.imports, [&](const ProvidedImport& provided) {
    return matches(provided.name, import) || (wasm.is_component && matches(provided.name, without_version(import)));
  });
  return found == engine.imports.end() ? nullptr : &*found;
}

// The imports that are left to the engine.
std::vector<std::string> unlinked_imports(const Wasm& wasm, const std::vector<Wasm>& others) {
  std::set<std::string_view> exported;
  for (const Wasm& other : others) {
    if (!wasm.is_component || !other.is_component) continue;
    for (const auto& name : other.interface.exports) exported.insert(without_version(name));
  }
  std::vector<std::string> imports = wasm.interface.imports;
  std::erase_if(imports, [&](const std::string& name) { return exported.contains(without_version(name)); });
  return imports;
}

EngineFit fit(const std::string& name, const Abilities& engine, const Wasm& wasm,
              const std::vector<std::string>& imports) {
  if (wasm.is_component && !engine.runs_components) return {name, "it runs only modules", {}};
  std::vector<std::string> missing;
  std::set<std::string> plugins;
  for (const auto& import : imports) {
    const ProvidedImport* provider = provider_of(engine, wasm, import);
    if (provider == nullptr) {
      missing.push_back(import);
    } else if (!provider->plugin.empty()) {
      plugins.insert(provider->plugin == "*" ? import : provider->plugin);
    }
  }
  if (missing.empty()) return {name, {}, join({plugins.begin(), plugins.end()}, ", ")};
  const char* lack = wasm.is_component ? "neither it nor another layer provides " : "it does not provide ";
  return {name, lack + join(missing, ", "), {}};
}

}  // namespace

std::vector<EngineFit> engine_fits(const std::vector<Shim>& shims, const Wasm& wasm, const std::vector<Wasm>& others) {
  const std::vector<std::string> imports = unlinked_imports(wasm, others);
  std::vector<EngineFit> fits;
  for (const Shim& shim : shims) {
    if (shim.abilities) fits.push_back(fit(shim.engine, *shim.abilities, wasm, imports));
  }
  return fits;
}

}  // namespace wherry::cli
