// Mounts as descriptors: made while detached, given their attributes, then attached. No path is looked up twice, so no
// link in an image can redirect one.
#pragma once

#include <string>
#include <vector>

#include "jail/mount_options.h"
#include "wherry/fd.h"

namespace wherry {

// An empty `path` clones `dir` itself.
Fd clone_tree(int dir, const std::string& path, bool with_submounts);
Fd new_file_system(const std::string& type, const std::string& source, const std::vector<std::string>& data);

void set_attributes(int tree, MountAttributes attributes, bool recursive);
void set_read_only(int tree, bool recursive);
void set_propagation(int tree, Propagation propagation);
void set_idmap(int tree, int user_namespace, bool recursive);

void attach(int tree, int target);

// Detaches every mount that is stacked at `path`, which need not exist. `flags` are those of umount2.
void detach_all(const std::string& path, int flags = UMOUNT_NOFOLLOW);

// Creates what is missing of `path` beneath `root`, following links as the container would.
enum class Leaf : std::uint8_t { Folder, File };
Fd make_path(int root, const std::string& path, Leaf leaf);

}  // namespace wherry
