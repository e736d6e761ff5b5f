// containerd's configuration, in versions 1 to 4: the main file and those that it imports.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "node/daemon.h"
#include "node/imports.h"
#include "node/toml_file.h"

namespace wherry::cli {

inline constexpr const char* kAnnotationPattern = "wherry/*";
inline constexpr std::array kAnnotationKeys{"pod_annotations", "container_annotations"};

struct FileEdit {
  std::string path;
  std::optional<std::string> document;  // Unset removes the file.
};

struct ContainerdConfig {
  // In the order in which containerd merges them. The first is the main file, which is empty if it does not exist.
  std::vector<TomlFile> files;

  // What the files do not say: the distribution's socket, and the process that has read them.
  std::string usual_socket;
  std::optional<Daemon> daemon;

  // As if the `planned` edits had been made.
  static ContainerdConfig load(const std::string& path, const std::vector<FileEdit>& planned = {});

  // Of all the files, in order.
  std::vector<Import> imports() const;
  bool would_import(const std::string& path) const;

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

  // Even an empty table counts.
  bool has_options(const std::string& runtime) const;

  // The TOML that containerd gives a shim: the file of the `ConfigPath` option, or else the options table.
  std::string runtime_options(const std::string& runtime) const;
};

std::vector<Import> imports_of(const TomlFile& file);

// Whether one of these patterns lets Wherry's annotations through.
bool passes_annotations(const std::vector<std::string>& patterns);

}  // namespace wherry::cli
