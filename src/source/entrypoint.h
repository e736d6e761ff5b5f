// What a container's first argument means: `PATH#FUNC`, either part optional.
#pragma once

#include <string>
#include <vector>

#include "guest/context.h"
#include "wherry/runtime_context.h"

namespace wherry {

// The part of the first argument before any `#`.
std::string entry_path(const std::vector<std::string>& args);

Entrypoint make_entrypoint(const std::vector<std::string>& args, Source source);

// The spec's entries, the last one winning where names repeat, plus PWD.
std::vector<std::string> guest_environment(const std::vector<std::string>& env, const std::string& cwd);

}  // namespace wherry
