// What a Source holds, before there is a RuntimeContext around it.
#pragma once

#include <string>

#include "wherry/runtime_context.h"

namespace wherry {

const Blob& wasm_of(const Source& source);

// The path or the layer's title.
std::string name_of(const Source& source);

}  // namespace wherry
