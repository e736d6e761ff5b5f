#include "runtime_config.h"

#include <algorithm>
#include <array>
#include <filesystem>

#include "../app/field.h"

namespace wherry::spin {
namespace {

// Spin knows these too.
constexpr std::array<std::string_view, 9> kUnsupported{"client_tls",          "llm_compute",   "log_dir",
                                                       "outbound_http",       "outbound_mqtt", "outbound_mysql",
                                                       "outbound_networking", "outbound_pg",   "outbound_redis"};

constexpr std::array<std::string_view, 6> kSupported{"config_provider", "key_value_store", "max_instance_memory",
                                                     "sqlite_database", "state_dir",       "variables_provider"};

// An absolute path stays as it is.
std::string resolved(const Field& path, const std::string& folder) {
  if (path.text().empty() || path.text().find('\0') != std::string::npos) path.refuse("is not a path");
  return std::filesystem::path(folder) / path.text();
}

DatabaseFile file_of(const Field& path, const std::string& folder) {
  return path ? DatabaseFile{resolved(path, folder)} : DatabaseFile{};
}

[[noreturn]] void refuse_type(const Field& type, const std::string& supported) {
  type.refuse("is " + quote(type.text()) + ", which is not supported: only " + supported + " are");
}

RedisAddress redis_of(const Field& field) {
  // A Secret that was made from a file or by `echo` ends in a line break.
  const std::string& text = field.text();
  const std::optional<ServerUrl> url = parse_server_url(text.substr(0, text.find_last_not_of(" \r\n") + 1));
  try {
    if (url && (url->scheme == "redis" || url->scheme == "rediss")) return redis_address(field.key(), *url);
  } catch (const Error&) {
    // The message below has the place.
  }
  field.refuse("must be redis://[[USER]:PASSWORD@]HOST[:PORT][/DATABASE], or the same with rediss://");
}

// Spin starts these paths at the file's folder, but those of databases at the working directory.
KeyValuePlace key_value_place(const Field& table) {
  const Field type = table["type"].required();
  if (type.text() == "spin") {
    table.allow_only({"type", "path"});
    return file_of(table["path"], "/");
  }
  if (type.text() != "redis") refuse_type(type, R"("spin" and "redis")");
  table.allow_only({"type", "url"});
  return redis_of(table["url"].required());
}

DatabaseFile database_place(const Field& table, const std::string& cwd) {
  const Field type = table["type"].required();
  if (type.text() != "spin") refuse_type(type, R"(databases of the type "spin")");
  table.allow_only({"type", "path", "allow_attach_file"});
  if (const Field attach = table["allow_attach_file"]; attach.flag()) {
    attach.refuse("is not supported: a guest's SQL reaches no file but its own database");
  }
  return file_of(table["path"], cwd);
}

VariableProvider provider_of(const Field& table, const std::string& cwd) {
  const Field type = table["type"].required();
  if (type.text() == "static") {
    table.allow_only({"type", "values"});
    return StaticProvider{table["values"].required().text_table()};
  }
  if (type.text() != "env") refuse_type(type, R"("static" and "env")");
  table.allow_only({"type", "prefix", "dotenv_path"});
  return EnvProvider{table["prefix"].optional_text().value_or(kVariablePrefix),
                     file_of(table["dotenv_path"], cwd).path};
}

DatabaseFile default_file(const Field& state_dir, const std::string& cwd, const std::string& name) {
  if (!state_dir) return {.path = "/.spin/" + name, .is_default = true};
  return state_dir.text().empty() ? DatabaseFile{} : DatabaseFile{resolved(state_dir, cwd) + "/" + name};
}

void refuse_other_keys(const Field& root) {
  for (const Field& entry : root.entries()) {
    if (std::ranges::count(kSupported, entry.key()) != 0) continue;
    if (std::ranges::count(kUnsupported, entry.key()) == 0) entry.refuse("is not a setting of Spin's");
    // An empty table changes nothing in Spin either.
    if (!entry.json().empty()) entry.refuse("is not supported");
  }
}

}  // namespace

RuntimeConfig read_runtime_config(std::string_view toml, const std::string& cwd) {
  const Document document = Document::of_toml(toml, kRuntimeConfigPath);
  const Field root = document.root();
  refuse_other_keys(root);

  RuntimeConfig config;
  for (const Field& table : root["key_value_store"].entries()) {
    config.key_value_stores.emplace(table.key(), key_value_place(table));
  }
  for (const Field& table : root["sqlite_database"].entries()) {
    config.databases.emplace(table.key(), database_place(table, cwd));
  }
  config.key_value_stores.emplace("default", default_file(root["state_dir"], cwd, "sqlite_key_value.db"));
  config.databases.emplace("default", default_file(root["state_dir"], cwd, "sqlite_db.db"));

  const Field providers = root["variables_provider"];
  const Field older = root["config_provider"];
  if (providers && older) older.refuse("is another name for variables_provider, so only one of them may be there");
  for (const Field& table : (providers ? providers : older).items())
    config.providers.push_back(provider_of(table, cwd));
  config.providers.emplace_back(EnvProvider{.dotenv_path = std::filesystem::path(cwd) / ".env"});

  if (const Field memory = root["max_instance_memory"]) config.max_instance_memory = memory.integer(0, INT64_MAX);
  return config;
}

}  // namespace wherry::spin
