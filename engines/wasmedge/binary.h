// From what an image supplies to the only bytes that WasmEdge may see.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "wherry/blob.h"

namespace wherry::wasmedge {

// A core module in the binary format, without custom sections: WasmEdge would run native code from one of them. Text
// is assembled, and anything else refused. `name` is for messages.
std::vector<std::uint8_t> plain_module(Bytes source, const std::string& name);

}  // namespace wherry::wasmedge
