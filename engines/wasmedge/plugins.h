// Finds a plugin for each module that a guest imports from: first among the host's, then among the container's.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "host_plugins.h"
#include "imports.h"
#include "plugin.h"
#include "wherry/runtime_context.h"

namespace wherry::wasmedge {

class Plugins {
 public:
  // While the host's files are visible. Loads only the plugins that offer one of `imports`.
  void load_from_host(const Names& imports, const Options& options);

  // Once confined. Loads the container's plugins while an import is missing, if there is a container.
  void instantiate(const Names& imports, const RuntimeContext& context, Occasion occasion);

  // As the guest starts, since a model may take longer to load than a container's creation may last.
  void load_models(const RuntimeContext& context);

  // By import name.
  const std::map<std::string, Instance*>& instances() const { return instances_; }

  // Indented lines that tell where we looked, and what was there.
  const std::string& places_searched() const { return looked_; }

 private:
  // Gives `offer` the plugin files of each place until nothing is missing. It returns a file's import names.
  void search(const std::vector<std::string>& places, const std::string& whose,
              const std::function<Names(const std::filesystem::path&)>& offer);
  Names add_instances(const Plugin& plugin);
  void load_from_container(const RuntimeContext& context);

  Names missing_;
  std::vector<Plugin> from_host_;
  std::optional<Plugin> wasi_nn_;
  std::map<std::string, Instance*> instances_;
  std::string looked_;
};

}  // namespace wherry::wasmedge
