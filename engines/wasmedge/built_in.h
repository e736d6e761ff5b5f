// The modules that every guest may import from without a plugin: the library's WASI, and wasi:logging.
#pragma once

#include <string_view>
#include <vector>

#include "api.h"
#include "wherry/wasi.h"

namespace wherry::wasmedge {

bool is_built_in(std::string_view import);

// Instances with the built-in functions that `module` imports. Their types must have been checked.
std::vector<Instance*> built_ins_for(const Module& module, Wasi& wasi);

}  // namespace wherry::wasmedge
