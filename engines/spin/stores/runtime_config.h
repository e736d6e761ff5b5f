// runtime-config.toml, which says where an app's stores are and where its variables come from.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "../../wasmtime/stores/settings.h"
#include "database_file.h"

namespace wherry::spin {

inline constexpr const char* kRuntimeConfigPath = "/runtime-config.toml";
inline constexpr const char* kVariablePrefix = "SPIN_VARIABLE";

struct StaticProvider {
  std::map<std::string, std::string> values;
};

struct EnvProvider {
  std::string prefix = kVariablePrefix;
  std::optional<std::string> dotenv_path{};
};

using VariableProvider = std::variant<StaticProvider, EnvProvider>;
using KeyValuePlace = std::variant<DatabaseFile, RedisAddress>;

struct RuntimeConfig {
  // By label. `default` is in each.
  std::map<std::string, KeyValuePlace> key_value_stores;
  std::map<std::string, DatabaseFile> databases;

  std::vector<VariableProvider> providers;  // The first that has a value wins. The environment's is last.
  std::optional<std::uint64_t> max_instance_memory;
};

// An empty text gives the defaults. `cwd` is the container's. Throws Code::InvalidArgument, naming the line and the key
// but never a value that may be a secret.
RuntimeConfig read_runtime_config(std::string_view toml, const std::string& cwd);

}  // namespace wherry::spin
