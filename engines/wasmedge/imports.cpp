#include "imports.h"

#include <set>

#include "options.h"
#include "wherry/wasi.h"

namespace wherry::wasmedge {
namespace {

// Empty unless it is one of WasmEdge's well-known plugins.
std::string plugin_for(const std::string& module) {
  for (const auto& [name, plugin] : provided_imports()) {
    if (names_import(name, module)) return plugin == "*" ? module : plugin;
  }
  return "";
}

}  // namespace

std::vector<ProvidedImport> provided_imports() {
  std::vector<ProvidedImport> imports = Wasi::imports();
  imports.insert(imports.end(), {{std::string(kLogging)},
                                 {"wasi_ephemeral_nn", "wasi_nn"},
                                 {"wasi_ephemeral_crypto*", "wasi_crypto"},
                                 {"wasmedge_*", "*"}});
  return imports;
}

bool may_have_plugins(const RuntimeContext& context) {
  return !context.options().get(kPluginDirs).items.empty() || !why_container_is_not_searched(context);
}

std::optional<std::string> why_container_is_not_searched(const RuntimeContext& context) {
  const std::string place = "\n  in the container: ";
  if (!context.options().allow_native) return place + "not searched, because the option allow_native is false";
  const bool names_a_place = context.env(kPathVariable).value_or("").find_first_not_of(':') != std::string::npos;
  return names_a_place ? std::nullopt : std::optional(place + kPathVariable + " is not set");
}

bool may_come_from_container(const WasmImport& import, const RuntimeContext& context, Occasion occasion) {
  if (!why_container_is_not_searched(context)) return true;
  // A pod may yet set the variable.
  return occasion == Occasion::Warming && context.options().allow_native && !plugin_for(import.module).empty();
}

void check_imports(const Linkage& module, const std::string& name, const PluginCheck& is_offered,
                   const std::string& places) {
  LinkFaults faults(name);
  std::set<std::string> lacking;
  faults.check_module(module, [&](const WasmImport& import) {
    if (import.module == kLogging) {
      if (import.name == "log") faults.expect_type(import, "(i32, i32, i32, i32, i32)");
      return import.name == "log";
    }
    const bool is_found = is_offered(import, faults);
    if (!is_found) lacking.insert(plugin_for(import.module));
    return is_found;
  });
  if (lacking.empty()) return faults.refuse();
  constexpr std::size_t kMostAdvice = 1000;
  std::string advice;
  for (const std::string& plugin : lacking) {
    if (!plugin.empty() && advice.size() + plugin.size() < kMostAdvice)
      advice += "It needs the plugin " + plugin + ". ";
  }
  faults.refuse(advice + "Looked for plugins:" + places);
}

void check_module_names(const RuntimeContext& context, Occasion occasion) {
  const auto module = read_linkage(context.entrypoint().wasm());
  if (!module) return;
  const bool has_places = may_have_plugins(context);
  const auto might_be_offered = [&](const WasmImport& import, LinkFaults& /*faults*/) {
    return has_places || may_come_from_container(import, context, occasion);
  };
  check_imports(*module, context.entrypoint().source_name(), might_be_offered,
                kNoHostFolder + why_container_is_not_searched(context).value_or(""));
  check_entry(*module, context, occasion);
}

}  // namespace wherry::wasmedge
