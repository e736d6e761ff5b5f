#include "manifest.h"

#include <set>

#include "lock.h"
#include "locked_form.h"

namespace wherry::spin {

std::vector<std::string> component_paths(std::string_view toml, const std::string& folder) {
  const Document app(lock_manifest(toml, folder, Listing::Nothing), kManifestName);
  std::set<std::string> served;
  for (const Field& trigger : app.root()["triggers"].items()) {
    const Field id = trigger["trigger_config"]["component"];
    if (id && trigger["trigger_type"].text() == "http") served.insert(id.text());
  }
  std::vector<std::string> paths;
  std::set<std::string> seen;
  for (const Field& component : app.root()["components"].items()) {
    std::string path = component["source"]["source"].text();
    if (served.contains(component["id"].text()) && seen.insert(path).second) paths.push_back(std::move(path));
  }
  return paths;
}

App read_manifest(std::string_view toml, const std::string& folder, Listing listing, const Retained& retained) {
  const Document app(lock_manifest(toml, folder, listing), kManifestName);
  return read_locked_form(app.root(), References::Paths, retained);
}

}  // namespace wherry::spin
