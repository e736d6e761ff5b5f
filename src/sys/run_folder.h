// Where processes that share a cache keep what lasts until the next boot.
#pragma once

#include <string>

#include "sys/process.h"

namespace wherry {

inline constexpr const char* kRunFolder = "/run/wherry";

// `wherry run` names the user's own folder in it, and roles inherit it.
inline constexpr const char* kRunFolderVariable = "WHERRY_RUN_DIR";

inline std::string run_folder() { return environment_value(kRunFolderVariable).value_or(kRunFolder); }
inline bool is_on_node() { return run_folder() == kRunFolder; }

}  // namespace wherry
