// What a RuntimeContext answers, for code that has only its parts.
#pragma once

#include <string>

#include "wherry/runtime_context.h"

namespace wherry {

const Blob& wasm_of(const Source& source);

// The path or the layer's title.
std::string name_of(const Source& source);

std::optional<std::string> find_variable(const std::vector<std::string>& env, std::string_view name);

}  // namespace wherry
