#include "plugins.h"

#include <algorithm>
#include <cctype>
#include <cstdlib>
#include <sstream>

#include "options.h"
#include "preload.h"

namespace wherry::wasmedge {
namespace {

namespace fs = std::filesystem;

std::string letters_of(std::string_view name) {
  std::string letters;
  for (const unsigned char c : name) {
    if (std::isalnum(c) != 0) letters += static_cast<char>(std::tolower(c));
  }
  return letters;
}

// Trying libwasmedgePluginWasmEdgeZlib.so first for `wasmedge_zlib` spares a small container the loading of PyTorch.
bool named_after(const fs::path& file, const Names& imports) {
  const std::string letters = letters_of(file.stem().string());
  return std::any_of(imports.begin(), imports.end(),
                     [&](const std::string& import) { return letters.ends_with(letters_of(import)); });
}

// Plugins read their settings from the process's environment.
void export_settings(const RuntimeContext& context) {
  for (const std::string& entry : context.envs()) {
    const std::size_t equals = entry.find('=');
    if (!entry.starts_with("WASMEDGE_") || equals == std::string::npos) continue;
    ::setenv(entry.substr(0, equals).c_str(), entry.substr(equals + 1).c_str(), 1);
  }
}

}  // namespace

void Plugins::search(const std::vector<std::string>& places, const std::string& whose,
                     const std::function<Names(const fs::path&)>& offer) {
  for (const std::string& place : places) {
    if (missing_.empty()) return;
    looked_.append("\n  ").append(place).append(" ").append(whose).append(":");
    std::vector<fs::path> files;
    try {
      files = plugin_files(place);
      if (files.empty()) looked_ += " no .so file";
    } catch (const Error& error) {
      looked_.append(" ").append(error.what());
    }
    std::stable_partition(files.begin(), files.end(),
                          [&](const fs::path& file) { return named_after(file, missing_); });
    for (const fs::path& file : files) {
      if (missing_.empty()) return;
      looked_ += "\n    " + file.string() + ": ";
      try {
        const Names offered = offer(file);
        for (const std::string& name : offered) missing_.erase(name);
        looked_ += offered.empty() ? "not a plugin" : "offers " + listed(offered, "\"");
      } catch (const Error& error) {
        looked_ += error.what();
      }
    }
  }
}

void Plugins::load_from_host(const Names& imports, const Options& options) {
  missing_ = imports;
  const std::vector<std::string> folders = options.get(kPluginDirs).items;
  if (folders.empty()) looked_ += kNoHostFolder;

  // Indexing forks, so it all comes before any plugin can start a thread.
  std::vector<std::pair<fs::path, Names>> chosen;
  search(folders, "on the host", [&](const fs::path& file) {
    Names offered = indexed_imports(file, options.cache_dir);
    const bool wanted =
        std::any_of(offered.begin(), offered.end(), [&](auto& name) { return missing_.contains(name); });
    if (wanted) chosen.emplace_back(file, offered);
    return offered;
  });
  for (const auto& [file, offered] : chosen) {
    try {
      from_host_.emplace_back(file);
    } catch (const Error& error) {
      throw Error(error.code(),
                  "load the host's plugin " + file.string() + " for " + listed(offered, "\"") + ": " + error.what());
    }
  }
}

Names Plugins::add_instances(const Plugin& plugin) {
  if (plugin.name() == "wasi_nn") wasi_nn_ = plugin;
  Names offered;
  for (Instance* instance : plugin.instantiate()) {
    instances_.emplace(*offered.insert(import_name(instance)).first, instance);
  }
  return offered;
}

void Plugins::load_from_container(const RuntimeContext& context) {
  std::vector<std::string> places;
  std::istringstream path(context.env(kPathVariable).value_or(""));
  for (std::string place; std::getline(path, place, ':');) {
    if (!place.empty()) places.push_back(place);
  }
  search(places, "in the container", [&](const fs::path& file) { return add_instances(Plugin(file)); });
}

void Plugins::instantiate(const Names& imports, const RuntimeContext& context, Occasion occasion) {
  export_settings(context);
  for (const Plugin& plugin : from_host_) add_instances(plugin);
  missing_ = imports;
  std::erase_if(missing_, [this](const std::string& name) { return instances_.contains(name); });
  if (const auto reason = why_container_is_not_searched(context)) {
    looked_ += *reason;
  } else if (occasion == Occasion::Container) {
    load_from_container(context);
  }
}

// The plugin reads its models as it makes an instance.
void Plugins::load_models(const RuntimeContext& context) {
  if (!wasi_nn_ || !preload_models(context)) return;
  for (Instance* instance : wasi_nn_->instantiate()) instances_.insert_or_assign(import_name(instance), instance);
}

}  // namespace wherry::wasmedge
