// containerd's configuration, in versions 1 to 4: the main file and those that it imports.
#pragma once

#include <array>
#include <string>
#include <vector>

#include "node/toml_file.h"

namespace wherry::cli {

inline constexpr const char* kAnnotationPattern = "wherry/*";
inline constexpr std::array kAnnotationKeys{"pod_annotations", "container_annotations"};

// The file that containerd reads: the given one, or else k3s's if there is one, or else the usual one. For a k3s
// template it is the file that k3s makes from that.
std::string config_path(const std::string& given);

struct ContainerdConfig {
  // In the order in which containerd merges them. The first is the main file, which is empty if it does not exist.
  std::vector<TomlFile> files;

  static ContainerdConfig load(const std::string& path);

  int version() const;
  bool cri_is_disabled() const;
  std::string socket() const;

  // The CRI plugin's table in this file, and the table of runtimes beneath it. Their names depend on the version.
  KeyPath cri_table(const TomlFile& file) const;
  KeyPath runtimes_table(const TomlFile& file) const { return cri_table(file) / "containerd" / "runtimes"; }

  // A runtime's settings, from the last file that has them. Empty when none has.
  std::vector<std::string> runtime_names() const;
  std::string runtime_string(const std::string& runtime, const KeyPath& key) const;
  std::vector<std::string> runtime_strings(const std::string& runtime, const std::string& key) const;

  // The TOML that a shim gets: the file of the `ConfigPath` option, or else the options table.
  std::string runtime_options(const std::string& runtime) const;
};

// Whether one of these patterns lets Wherry's annotations through.
bool passes_annotations(const std::vector<std::string>& patterns);

}  // namespace wherry::cli
