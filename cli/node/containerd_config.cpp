#include "node/containerd_config.h"

#include <fnmatch.h>
#include <strings.h>

#include <algorithm>
#include <deque>
#include <filesystem>
#include <ranges>
#include <set>

#include "node/distributions.h"
#include "sys/fail.h"
#include "sys/files.h"

namespace wherry::cli {
namespace {

namespace fs = std::filesystem;

constexpr int kNewestVersion = 4;
constexpr const char* kCriOfVersion1 = "cri";
constexpr const char* kCriOfVersion2 = "io.containerd.grpc.v1.cri";
constexpr const char* kCriOfVersion3 = "io.containerd.cri.v1.runtime";

// containerd's TOML libraries match a key in any case.
std::string imports_key(const TomlFile& file) {
  std::string found = "imports";
  for (const auto& key : file.keys_at({})) {
    if (::strcasecmp(key.c_str(), "imports") == 0) found = key;
  }
  return found;
}

// What MicroK8s puts in when it renders its template, which lies in $SNAP_DATA/args.
std::string with_snap_data(std::string entry, const fs::path& file) {
  constexpr std::string_view variable = "${SNAP_DATA}";
  if (file.filename() != kMicroK8sTemplate || !entry.starts_with(variable)) return entry;
  return entry.replace(0, variable.size(), file.parent_path().parent_path());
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

std::vector<Import> imports_of(const TomlFile& file) {
  std::vector<Import> imports;
  for (const auto& entry : file.strings_at({imports_key(file)})) {
    imports.emplace_back(file.path(), with_snap_data(entry, file.path()));
  }
  return imports;
}

ContainerdConfig ContainerdConfig::load(const std::string& path, const std::vector<FileEdit>& planned) {
  std::vector<std::string> planned_paths;
  std::ranges::transform(planned, std::back_inserter(planned_paths), &FileEdit::path);
  ContainerdConfig config;
  std::set<fs::path> loaded;
  for (std::deque pending{path}; !pending.empty(); pending.pop_front()) {
    const std::string& next = pending.front();
    if (!loaded.insert(fs::weakly_canonical(next)).second) continue;
    const auto edit =
        std::ranges::find_if(planned, [&](const FileEdit& each) { return is_same_path(each.path, next); });
    const auto document = edit == planned.end() ? read_if_exists(AT_FDCWD, next) : edit->document;
    if (!document && next != path) {
      if (edit != planned.end()) continue;
      fail(Code::NotFound, "containerd's configuration imports {}, which is missing", next);
    }
    for (const Import& import : imports_of(config.files.emplace_back(next, document.value_or("")))) {
      std::ranges::copy(import.files(planned_paths), std::back_inserter(pending));
    }
  }
  if (config.version() > kNewestVersion) {
    fail(Code::Unimplemented, "{} has version {}, and this tool knows only 1 to {}", path, config.version(),
         kNewestVersion);
  }
  return config;
}

std::vector<Import> ContainerdConfig::imports() const {
  std::vector<Import> all;
  for (const TomlFile& file : files) std::ranges::copy(imports_of(file), std::back_inserter(all));
  return all;
}

bool ContainerdConfig::would_import(const std::string& path) const {
  return std::ranges::any_of(imports(), [&](const Import& import) { return import.covers(path); });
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
  if (daemon && !daemon->address.empty()) return daemon->address;
  for (const TomlFile& file : files | std::views::reverse) {
    for (const KeyPath& table : {KeyPath{"plugins", "io.containerd.server.v1.grpc"}, KeyPath{"grpc"}}) {
      if (auto address = file.string_at(table / "address").value_or(""); !address.empty()) return address;
    }
  }
  return usual_socket;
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

bool ContainerdConfig::has_options(const std::string& runtime) const {
  return find_setting(*this, runtime, {"options"}).first != nullptr;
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
