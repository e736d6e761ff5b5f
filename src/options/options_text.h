// A node's options from the command line, where each is written as a pod's annotation would be.
#pragma once

#include <map>
#include <string>

#include "wherry/engine.h"

namespace wherry {

// Returns the TOML. The keys have no prefix.
std::string options_text(const EngineInfo& engine, const std::map<std::string, std::string>& options);

}  // namespace wherry
