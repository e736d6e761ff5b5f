// Lets the server stop a guest in the middle of a `memory.fill` or `memory.copy`.
//
// A guest touches its initial memory without asking, and is judged only between instructions. One of these two could
// touch more than the container has. So each becomes a call of a function that does the same a piece at a time.
#pragma once

#include <cstdint>
#include <vector>

#include "wherry/blob.h"

namespace wherry {

// Whether the component starts with enough memory for that to matter.
bool needs_bulk_memory_split(Bytes component);

std::vector<std::uint8_t> split_bulk_memory(Bytes component);

}  // namespace wherry
