// Showing edits to a node's configuration, and making all of them or none.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "node/containerd_config.h"

namespace wherry::cli {

// Leaves out those that would change nothing.
std::vector<FileEdit> real_changes(std::vector<FileEdit> edits);

void show_edits(const std::vector<FileEdit>& edits);

// Gives the place for a backup of this name.
using BackupPath = std::function<std::string(const std::string& name)>;

// Keeps a backup of each file. If a write fails or `verify` throws, the files are as they were.
void make_edits(const std::vector<FileEdit>& edits, const BackupPath& backup_path, const std::function<void()>& verify);

}  // namespace wherry::cli
