#include "host_plugins.h"

#include <sys/stat.h>

#include <iomanip>
#include <sstream>

#include "files.h"
#include "options.h"
#include "plugin.h"
#include "wherry/draft.h"
#include "wherry/log.h"
#include "wherry/system.h"

namespace wherry::wasmedge {
namespace {

namespace fs = std::filesystem;

// Ends an entry, so that one which a power cut left short is not believed.
constexpr std::string_view kEnd = "\nend\n";

void store(const fs::path& entry, const std::string& contents) {
  for (const fs::path& folder : {entry.parent_path().parent_path(), entry.parent_path()}) ::mkdir(folder.c_str(), 0700);
  try {
    Draft draft(entry, 0600, "the plugin index " + entry.string());
    check_call(::write(draft.fd(), contents.data(), contents.size()), "write the plugin index");
    draft.commit();
  } catch (const Error& error) {
    log(LogLevel::Warn, error.what());
  }
}

}  // namespace

std::string pack(const Names& names) {
  std::ostringstream packed;
  for (const std::string& name : names) packed << std::quoted(name) << '\n';
  return packed.str();
}

Names unpack(const std::string& packed) {
  std::istringstream stream(packed);
  Names names;
  for (std::string name; stream >> std::quoted(name);) names.insert(name);
  return names;
}

std::string listed(const Names& names, const std::string& quotes) {
  std::string text;
  for (const std::string& name : names)
    text.append(text.empty() ? "" : ", ").append(quotes).append(name).append(quotes);
  return text;
}

Names indexed_imports(const fs::path& file, const fs::path& cache_dir) {
  const fs::path entry = cache_dir / "plugins" / std::to_string(fs::hash_value(file));
  const std::string heading = file.string() + "\n" + revision_of(file) + "\n" + WasmEdge_VersionGet() + "\n";
  if (const std::string kept = contents_of(entry); kept.starts_with(heading) && kept.ends_with(kEnd)) {
    return unpack(kept.substr(heading.size(), kept.size() - heading.size() - kEnd.size()));
  }
  const std::string packed = in_helper("load it", Confinement::None, [&] {
    Names names;
    for (const Instance* instance : Plugin(file).instantiate()) names.insert(import_name(instance));
    return pack(names);
  });
  store(entry, heading + packed + std::string(kEnd));
  return unpack(packed);
}

std::vector<Finding> examine_host_plugins(const Options& options) {
  std::vector<Finding> findings;
  const auto attempt = [&](const std::string& path, const auto& step) {
    try {
      step();
    } catch (const Error& error) {
      findings.push_back(
          {Finding::Level::Fault, "plugin", path + ": " + error.what(), "mend or remove it, or change plugin_dirs"});
    }
  };
  const auto examine = [&](const fs::path& file) {
    const Names imports = indexed_imports(file, options.cache_dir);
    if (!imports.empty())
      findings.push_back({Finding::Level::Ok, "plugin", file.string() + " provides " + listed(imports)});
  };
  for (const std::string& folder : options.get(kPluginDirs).items) {
    attempt(folder, [&] {
      for (const fs::path& file : plugin_files(folder)) attempt(file, [&] { examine(file); });
    });
  }
  if (findings.empty()) findings.push_back({Finding::Level::Ok, "plugin", "WasmEdge has no plugins from the host"});
  return findings;
}

}  // namespace wherry::wasmedge
