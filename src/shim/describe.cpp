// The `describe` action: an engine's declarations as JSON.
#include <unistd.h>

#include "oci/json.h"
#include "shim/actions.h"
#include "sys/files.h"

namespace wherry {
namespace {

const char* name_of(Compilation compilation) {
  if (compilation == Compilation::None) return "none";
  if (compilation == Compilation::Tiered) return "tiered";
  return compilation == Compilation::Required ? "required" : "background";
}

const char* name_of(PodMay rule) {
  if (rule == PodMay::Nothing) return "nothing";
  if (rule == PodMay::Set) return "set";
  return rule == PodMay::Lower ? "lower" : "turn-off";
}

// A default is given as an options file would give it.
struct TypeAndDefault {
  static Json both(const char* type, Json fallback) { return {{"type", type}, {"default", std::move(fallback)}}; }

  Json operator()(bool value) const { return both("switch", value); }
  Json operator()(std::uint32_t value) const { return both("count", value); }
  Json operator()(ByteSize value) const { return both("size", value.bytes); }
  Json operator()(std::chrono::milliseconds value) const { return both("duration", text("{}ms", value.count())); }
  Json operator()(const std::string& value) const { return both("text", value); }
  Json operator()(const Paths& value) const { return both("paths", value.items); }
};

Json describe(const std::vector<AnyOption>& options) {
  Json described = Json::object();
  for (const AnyOption& option : options) {
    Json& entry = described[std::string(option.name)] = std::visit(TypeAndDefault{}, option.fallback);
    entry["podMay"] = name_of(option.pod);
  }
  return described;
}

Json describe(const std::vector<ProvidedImport>& imports) {
  Json described = Json::array();
  for (const auto& [name, plugin] : imports) {
    described.push_back({{"name", name}});
    if (!plugin.empty()) described.back()["plugin"] = plugin;
  }
  return described;
}

Json describe(const Enforced& enforces) {
  return {{"preopens", enforces.preopens}, {"network", enforces.network}, {"allowed_hosts", enforces.allowed_hosts}};
}

}  // namespace

int describe_action(const Engine& engine) {
  const EngineInfo info = engine.info();
  const Json description{{"wherry", WHERRY_VERSION},
                         {"name", info.name},
                         {"version", info.version},
                         {"runtimeVersion", info.runtime_version},
                         {"layerTypes", info.layer_types},
                         {"manifestLayerType", info.manifest.layer_type},
                         {"manifestFile", info.manifest.file},
                         {"runsComponents", info.runs_components},
                         {"compilation", name_of(info.compilation)},
                         {"enforces", describe(info.enforces)},
                         {"imports", describe(info.imports)},
                         {"options", describe(info.options)}};
  write_all(STDOUT_FILENO, description.dump(2) + '\n', "the description");
  return 0;
}

}  // namespace wherry
