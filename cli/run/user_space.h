// What stands in for a node under `wherry run`: folders and namespaces of the user's own.
#pragma once

#include <string>

namespace wherry::cli {

struct UserFolders {
  std::string run;  // Empty again after a boot.
  std::string cache;
};

UserFolders find_user_folders();

// Enters a mount namespace, as the root of a user namespace unless this is root already. Returns the path of an empty
// folder that lasts as long as the namespace. For a process with one thread.
std::string enter_own_mounts(const UserFolders& folders);

}  // namespace wherry::cli
