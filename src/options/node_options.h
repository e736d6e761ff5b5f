// The node's options for a container: the engine's own file, overridden key by key by the runtime's table.
#pragma once

#include <string>
#include <string_view>

#include "wherry/engine.h"

namespace wherry {

inline constexpr const char* kOptionsFolder = "/etc/wherry";

std::string options_file_of(std::string_view engine);

// As TOML. `table` is what containerd passes on. A fault in the file is an error that names the file.
std::string node_options(const EngineInfo& engine, std::string table);

// For a reader that knows only the engine's name, and so checks only the library's own keys.
std::string node_options(std::string_view engine, std::string table);

}  // namespace wherry
