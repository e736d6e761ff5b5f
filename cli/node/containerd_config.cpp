#include "node/containerd_config.h"

#include <fnmatch.h>
#include <glob.h>

#include <algorithm>
#include <deque>
#include <filesystem>
#include <ranges>
#include <set>
#include <span>

#include "sys/fail.h"
#include "sys/files.h"

namespace wherry::cli {
namespace {

namespace fs = std::filesystem;

constexpr int kNewestVersion = 4;
constexpr const char* kCriOfVersion1 = "cri";
constexpr const char* kCriOfVersion2 = "io.containerd.grpc.v1.cri";
constexpr const char* kCriOfVersion3 = "io.containerd.cri.v1.runtime";

std::vector<std::string> imports_of(const TomlFile& file) {
  std::vector<std::string> paths;
  for (const auto& import : file.strings_at({"imports"})) {
    const std::string path = (fs::path(file.path()).parent_path() / import).lexically_normal();
    if (path.find('*') == std::string::npos) {
      paths.push_back(path);
      continue;
    }
    glob_t matches{};
    if (::glob(path.c_str(), GLOB_PERIOD, nullptr, &matches) == 0) {
      std::ranges::copy_if(std::span(matches.gl_pathv, matches.gl_pathc), std::back_inserter(paths),
                           [](const char* match) { return !fs::is_directory(match); });
    }
    ::globfree(&matches);
  }
  return paths;
}

bool has_runtimes(const TomlFile& file, const char* plugin) {
  return file.has({"plugins", plugin, "containerd", "runtimes"});
}

// The last file that has this key of a runtime, with the key's whole path there.
std::pair<const TomlFile*, KeyPath> find_setting(const ContainerdConfig& config, const std::string& runtime,
                                                 const KeyPath& key) {
  for (const TomlFile& file : config.files | std::views::reverse) {
    KeyPath path = config.runtimes_table(file) / runtime;
    path.insert(path.end(), key.begin(), key.end());
    if (file.has(path)) return {&file, path};
  }
  return {};
}

}  // namespace

std::string config_path(const std::string& given) {
  if (given.ends_with(".tmpl")) return fs::absolute(given).replace_filename("config.toml");
  if (!given.empty()) return fs::absolute(given).lexically_normal();
  constexpr const char* k3s = "/var/lib/rancher/k3s/agent/etc/containerd/config.toml";
  return ::access(k3s, F_OK) == 0 ? k3s : "/etc/containerd/config.toml";
}

ContainerdConfig ContainerdConfig::load(const std::string& path) {
  ContainerdConfig config;
  std::set<fs::path> loaded;
  for (std::deque pending{path}; !pending.empty(); pending.pop_front()) {
    const std::string& next = pending.front();
    if (!loaded.insert(fs::weakly_canonical(next)).second) continue;
    const auto document = read_if_exists(AT_FDCWD, next);
    if (!document && next != path)
      fail(Code::NotFound, "containerd's configuration imports {}, which is missing", next);
    std::ranges::copy(imports_of(config.files.emplace_back(next, document.value_or(""))), std::back_inserter(pending));
  }
  if (config.version() > kNewestVersion) {
    fail(Code::Unimplemented, "{} has version {}, and this tool knows only 1 to {}", path, config.version(),
         kNewestVersion);
  }
  return config;
}

int ContainerdConfig::version() const {
  for (const TomlFile& file : files) {
    if (const auto found = file.integer_at({"version"})) return static_cast<int>(*found);
  }
  return 1;
}

bool ContainerdConfig::cri_is_disabled() const {
  return std::ranges::any_of(files, [](const TomlFile& file) {
    return std::ranges::any_of(file.strings_at({"disabled_plugins"}), [](const std::string& plugin) {
      return plugin == kCriOfVersion1 || plugin == kCriOfVersion2 || plugin == kCriOfVersion3;
    });
  });
}

std::string ContainerdConfig::socket() const {
  for (const TomlFile& file : files | std::views::reverse) {
    for (const KeyPath& table : {KeyPath{"plugins", "io.containerd.server.v1.grpc"}, KeyPath{"grpc"}}) {
      if (auto address = file.string_at(table / "address").value_or(""); !address.empty()) return address;
    }
  }
  return "/run/containerd/containerd.sock";
}

// containerd 2 also takes a newer name in an older file, and that then displaces the runtimes under the older name.
KeyPath ContainerdConfig::cri_table(const TomlFile& file) const {
  const auto own_version = file.integer_at({"version"});
  if (has_runtimes(file, kCriOfVersion3) || own_version >= 3) return {"plugins", kCriOfVersion3};
  if (has_runtimes(file, kCriOfVersion2) || own_version == 2) return {"plugins", kCriOfVersion2};
  if (version() >= 3) return {"plugins", kCriOfVersion3};
  return {"plugins", version() == 2 || file.has({"plugins", kCriOfVersion2}) ? kCriOfVersion2 : kCriOfVersion1};
}

std::vector<std::string> ContainerdConfig::runtime_names() const {
  std::set<std::string> names;
  for (const TomlFile& file : files) {
    for (const auto& name : file.keys_at(runtimes_table(file))) names.insert(name);
  }
  return {names.begin(), names.end()};
}

std::string ContainerdConfig::runtime_string(const std::string& runtime, const KeyPath& key) const {
  const auto [file, path] = find_setting(*this, runtime, key);
  return file == nullptr ? "" : file->string_at(path).value_or("");
}

std::vector<std::string> ContainerdConfig::runtime_strings(const std::string& runtime, const std::string& key) const {
  const auto [file, path] = find_setting(*this, runtime, {key});
  return file == nullptr ? std::vector<std::string>() : file->strings_at(path);
}

std::string ContainerdConfig::runtime_options(const std::string& runtime) const {
  if (const auto path = runtime_string(runtime, {"options", "ConfigPath"}); !path.empty()) return read_file(path);
  // containerd merges the files' tables key by key.
  std::set<std::string> keys;
  for (const TomlFile& file : files) {
    for (const auto& key : file.keys_at(runtimes_table(file) / runtime / "options")) keys.insert(key);
  }
  std::string options;
  for (const auto& key : keys) {
    const auto [file, path] = find_setting(*this, runtime, {"options", key});
    options += file->entry_at(path);
  }
  return options;
}

bool passes_annotations(const std::vector<std::string>& patterns) {
  return std::ranges::any_of(patterns, [](const std::string& pattern) {
    return ::fnmatch(pattern.c_str(), kAnnotationPattern, FNM_PATHNAME) == 0;
  });
}

}  // namespace wherry::cli
