// The size of the stacks that guests run on.
#pragma once

#include <cstdint>

#include "wherry/options.h"

namespace wherry {

// The guest's own frames may fill `stack_size`. The host's functions that it calls need room beyond that.
inline std::uint64_t whole_stack_size(const Options& options) {
  constexpr std::uint64_t kHostFrames = 1536 << 10;
  return options.stack_size.bytes + kHostFrames;
}

}  // namespace wherry
