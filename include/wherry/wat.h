// For an engine that reads only the binary format. It takes the target wherry::wat, which links WABT.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "wherry/blob.h"

namespace wherry {

// The module in the binary format and without custom sections, which can be most of it. Text is assembled, and anything
// else refused. `name` is for messages.
std::vector<std::uint8_t> plain_module(Bytes source, const std::string& name);

}  // namespace wherry
