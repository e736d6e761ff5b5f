// Working out the edits that register shims as CRI runtimes, and those that undo it. Nothing is written here.
#pragma once

#include <string>
#include <vector>

#include "node/containerd_config.h"
#include "node/shims.h"

namespace wherry::cli {

// A key that a runtime needs, with its value as TOML.
struct Setting {
  std::string runtime;
  std::string key;
  std::string value;
};

// For each shim's handlers, and the annotations for every other runtime that runs one of the shims. They include
// those that `config` has already. It refuses a runtime of such a handler's name that runs something else.
std::vector<Setting> wanted_settings(const ContainerdConfig& config, const std::vector<Shim>& shims);

bool is_in_force(const ContainerdConfig& config, const Setting& setting);

// `runtimes` is the table of runtimes in that file. Annotations join those that are there.
void put_setting(TomlFile& file, const KeyPath& runtimes, const Setting& setting);

// For a message that asks the operator to do it.
std::string settings_text(const KeyPath& runtimes, const std::vector<Setting>& settings);

// Where settings may go.
struct Placement {
  // containerd 2 merges the files key by key. containerd 1 takes a plugin's whole table from the last file with one.
  bool merges_keys = false;
  bool main_is_regenerated = false;
  std::string drop_in{};  // Ours, which `config` holds even if it is new. Empty for none.
  std::string named{};    // An imported file that the operator has asked for. Empty for none.
};

std::vector<FileEdit> register_shims(ContainerdConfig config, const std::vector<Shim>& shims,
                                     const Placement& placement);

// The file whose CRI settings containerd 1 uses.
const TomlFile& last_with_cri(const ContainerdConfig& config);

// Heads a file that install made, so that uninstall knows to remove it.
std::string new_file_start();

// Whether install made the file, and nobody has added to it.
bool is_wholly_ours(const std::string& document);

// For one of `config`'s files. A `version` or a runc runtime that install added stays while the operator's own
// settings depend on it.
FileEdit unregister_shims(const ContainerdConfig& config, const TomlFile& file);

// Removes the file if install made it and nothing else is in it.
FileEdit edit_or_remove(const std::string& path, const std::string& before, const std::string& after);

}  // namespace wherry::cli
