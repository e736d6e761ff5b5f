#include "storage.h"

#include <algorithm>
#include <filesystem>

#include "component_storage.h"
#include "extensions.h"
#include "key_value_store.h"
#include "runtime_config.h"
#include "settings_file.h"
#include "variables.h"
#include "wherry/documents.h"
#include "wherry/error.h"

namespace wherry::spin {
namespace {

// A folder of that name is more likely Python's than a mistake.
std::optional<std::string> read_dotenv_file(const std::string& path) {
  std::error_code ignored;
  return std::filesystem::is_regular_file(path, ignored) ? read_settings_file(path) : std::nullopt;
}

std::optional<std::string> read_nothing(const std::string& /*path*/) { return std::nullopt; }

std::string store_name(const std::string& label) { return "the key-value store " + quote(label); }
std::string database_name(const std::string& label) { return "the database " + quote(label); }

[[noreturn]] void refuse_label(const Component& component, const std::string& name, const std::string& table) {
  throw Error(Code::InvalidArgument, "the component " + quote(component.id) + " lists " + name + ", which no [" +
                                         table + ".LABEL] in " + kRuntimeConfigPath + " defines");
}

// Half of the threads that the server has for waiting.
std::size_t most_long_queries(const Limits& limits) {
  return std::clamp<std::uint64_t>(limits.threads.value_or(UINT64_MAX) / 8, 1, 16);
}

bool is_chosen(const DatabaseFile& file) { return file.path && !file.is_default; }

template <typename Store>
void open_named(const std::string& name, Store& store) {
  try {
    store.open();
  } catch (const Error& error) {
    throw Error(Code::FailedPrecondition, name + ": " + error.what());
  }
}

}  // namespace

// It holds only the stores and databases that some component lists.
class Storage::State {
 public:
  State(const RuntimeContext& context, const App& app, bool is_container, bool has_threads)
      : config(read_runtime_config(is_container ? read_settings_file(kRuntimeConfigPath).value_or("") : "",
                                   context.cwd())),
        variables(app, config.providers, environment_of(context.envs()),
                  is_container ? read_dotenv_file : read_nothing),
        waits_elsewhere(has_threads),
        lacks_threads(is_container && !has_threads),
        long_queries(most_long_queries(context.limits())),
        memory_limit_(context.limits().memory_bytes) {
    if (is_container) variables.require_values();
    for (const Component& component : app.components) {
      ComponentStorage& own = components.try_emplace(component.id, variables.of(component)).first->second;
      if (!is_container) continue;
      for (const std::string& label : component.key_value_stores) own.allow(label, store(component, label));
      for (const std::string& label : component.databases) own.allow(label, database(component, label));
    }
  }

  // A default store waits for its first use, and a Redis for that too.
  void open_chosen_files() {
    for (auto& [label, store] : stores_) {
      const auto* const file = std::get_if<DatabaseFile>(&config.key_value_stores.at(label));
      if (file != nullptr && is_chosen(*file)) open_named(store_name(label), store);
    }
    for (auto& [label, database] : databases_) {
      if (is_chosen(config.databases.at(label))) open_named(database_name(label), database);
    }
  }

  const RuntimeConfig config;
  const Variables variables;
  const bool waits_elsewhere;
  const bool lacks_threads;
  const std::size_t long_queries;
  std::map<std::string, ComponentStorage> components;

 private:
  ServedStore& store(const Component& component, const std::string& label) {
    const auto place = config.key_value_stores.find(label);
    if (place == config.key_value_stores.end()) refuse_label(component, store_name(label), "key_value_store");
    if (const auto* const redis = std::get_if<RedisAddress>(&place->second)) {
      return stores_.try_emplace(label, store_name(label), *redis).first->second;
    }
    const ServedStore::Opener opener = [this, place] {
      return open_key_value_store(std::get<DatabaseFile>(place->second), place->first, memory_limit_);
    };
    return stores_.try_emplace(label, store_name(label), opener).first->second;
  }

  SqlDatabase& database(const Component& component, const std::string& label) {
    const auto place = config.databases.find(label);
    if (place == config.databases.end()) refuse_label(component, database_name(label), "sqlite_database");
    return databases_.try_emplace(label, place->second, memory_limit_).first->second;
  }

  const std::optional<std::uint64_t> memory_limit_;
  std::map<std::string, ServedStore> stores_;
  std::map<std::string, SqlDatabase> databases_;
};

std::vector<std::string> Storage::provided() { return storage_interfaces(); }

Storage::Storage(const RuntimeContext& context, const App& app, Occasion occasion, bool waits_elsewhere)
    : state_(std::make_unique<State>(context, app, occasion == Occasion::Container, waits_elsewhere)) {}

Storage::~Storage() = default;

std::string Storage::expand(std::string_view text) const { return state_->variables.expand(text); }

std::optional<std::uint64_t> Storage::max_instance_memory() const { return state_->config.max_instance_memory; }

bridge::StoresSpec Storage::spec_for(const Component& component, const std::vector<std::string>& /*imports*/) {
  return state_->components.at(component.id).stores(state_->waits_elsewhere);
}

std::vector<const bridge::Extension*> Storage::extensions_for(const Component& component,
                                                              const std::vector<std::string>& imports) {
  if (state_->lacks_threads && !component.databases.empty() && imports_sqlite(imports)) {
    throw Error(Code::FailedPrecondition, "the component " + quote(component.id) +
                                              " uses SQLite, whose statements need threads: raise the pids limit to 8");
  }
  ComponentStorage& own = state_->components.at(component.id);
  return storage_extensions(imports, own.variables(), own.databases(state_->long_queries));
}

void Storage::open(const RuntimeContext& /*context*/) { state_->open_chosen_files(); }

}  // namespace wherry::spin
