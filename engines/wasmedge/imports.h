// Where a module's imports can come from. It calls nothing of WasmEdge, so the shim can ask too.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "wherry/linking.h"

namespace wherry::wasmedge {

inline constexpr std::string_view kLogging = "wasi:logging/logging";
inline constexpr const char* kPathVariable = "WASMEDGE_PLUGIN_PATH";
inline constexpr const char* kNoHostFolder = "\n  on the host: the option plugin_dirs names no folder";

std::vector<ProvidedImport> provided_imports();

// Whether the node or the container names any place to look.
bool may_have_plugins(const RuntimeContext& context);

// A line for the list of places. Unset if the container is to be searched.
std::optional<std::string> why_container_is_not_searched(const RuntimeContext& context);

// Whether a container that is not there to be searched could bring a plugin for this import.
bool may_come_from_container(const WasmImport& import, const RuntimeContext& context, Occasion occasion);

// Whether a plugin offers the import. If so, it adds any other fault itself.
using PluginCheck = std::function<bool(const WasmImport&, LinkFaults&)>;

// Refuses a module whose imports do not link. `places` are the lines that tell where plugins were sought.
void check_imports(const Linkage& module, const std::string& name, const PluginCheck& is_offered,
                   const std::string& places);

// Linking::check_names. Only the runner can look into plugins, so this takes on trust whatever one might offer.
void check_module_names(const RuntimeContext& context, Occasion occasion);

}  // namespace wherry::wasmedge
