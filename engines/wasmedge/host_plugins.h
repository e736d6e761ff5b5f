// What the host's plugin files offer. Finding out means loading a file, which can take a second and much memory, so a
// child does it once for each revision of the file, and the answer is kept in CACHE/plugins.
#pragma once

#include <filesystem>
#include <set>
#include <string>
#include <vector>

#include "wherry/engine.h"

namespace wherry::wasmedge {

using Names = std::set<std::string>;

// A list of names as one text, and back.
std::string pack(const Names& names);
Names unpack(const std::string& packed);

// For messages: comma-separated, each between `quotes`.
std::string listed(const Names& names, const std::string& quotes = "");

// The import names of a plugin file. Throws why it cannot be used. Failures are not kept, since installing a missing
// library cures one without changing the file.
Names indexed_imports(const std::filesystem::path& file, const std::filesystem::path& cache_dir);

// What each file under `plugin_dirs` provides, or why it cannot be used.
std::vector<Finding> examine_host_plugins(const Options& options);

}  // namespace wherry::wasmedge
