// Working out the edits that register shims as CRI runtimes, and those that undo it. Nothing is written here.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "node/containerd_config.h"
#include "node/shims.h"

namespace wherry::cli {

struct FileEdit {
  std::string path;
  std::optional<std::string> document;  // Unset removes the file.
};

// Heads a file that install made, so that uninstall knows to remove it.
std::string new_file_start();

// Refuses a runtime of the shim's name that runs something else.
void check_name_is_free(const ContainerdConfig& config, const Shim& shim);

// The keys and TOML values that the shim's runtime needs. Its annotations include those that `config` has for it.
std::vector<std::pair<std::string, std::string>> runtime_settings(const ContainerdConfig& config, const Shim& shim);

std::vector<FileEdit> register_shims(ContainerdConfig config, const std::vector<Shim>& shims);

// A drop-in file for version 3, holding all that the shims need.
FileEdit register_in_drop_in(const ContainerdConfig& config, const std::string& path, const std::vector<Shim>& shims);

// For one of `config`'s files. A `version` or a runc runtime that install added stays while the operator's own
// settings depend on it.
FileEdit unregister_shims(const ContainerdConfig& config, const TomlFile& file);

// Removes the file if install made it and nothing else is in it.
FileEdit edit_or_remove(const std::string& path, const std::string& before, const std::string& after);

}  // namespace wherry::cli
