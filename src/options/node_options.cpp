#include "options/node_options.h"

#include <functional>
#include <sstream>

#include "options/options.h"
#include "options/options_table.h"
#include "sys/fail.h"
#include "sys/files.h"

namespace wherry {
namespace {

std::string overridden(std::string_view file, std::string_view table) {
  toml::table merged = parse_options_table(file);
  const toml::table overrides = parse_options_table(table);
  // These are two spellings of one key, and the second is applied last.
  if (overrides.contains("SystemdCgroup")) merged.erase("systemd_cgroup");
  for (const auto& [key, value] : overrides) merged.insert_or_assign(key, value);
  std::ostringstream written;
  written << merged;
  return written.str();
}

std::string combine(std::string_view engine, std::string table, const std::function<void(std::string_view)>& validate) {
  const std::string path = options_file_of(engine);
  const Fd file = open_if_exists(AT_FDCWD, path, O_RDONLY);
  if (!file) return table;
  const std::string document = read_all(file.get(), path, kMaxOptionsSize);
  try {
    validate(document);
  } catch (const Error& error) {
    fail(error.code(), "{}: {}", path, error.what());
  }
  return table.empty() ? document : overridden(document, table);
}

}  // namespace

std::string options_file_of(std::string_view engine) { return text("{}/{}.toml", kOptionsFolder, engine); }

std::string node_options(const EngineInfo& engine, std::string table) {
  return combine(engine.name, std::move(table), [&](std::string_view file) { parse_options(engine, file); });
}

std::string node_options(std::string_view engine, std::string table) {
  return combine(engine, std::move(table), parse_library_options);
}

}  // namespace wherry
