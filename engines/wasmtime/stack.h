// The size of the stacks that guests run on.
#pragma once

#include <algorithm>
#include <cstdint>

#include "wherry/engine.h"

namespace wherry {

// Winch's frames are larger, so the same calls need more stack. But endless recursion must end in a trap before it has
// filled the container's memory.
inline std::uint64_t quick_stack_size(std::uint64_t stack_size, const Limits& limits) {
  constexpr std::uint64_t kFrameGrowth = 8;
  return std::max(stack_size, std::min(kFrameGrowth * stack_size, limits.memory_bytes.value_or(UINT64_MAX) / 4));
}

// The container's options, with the `stack_size` that code of this tier needs.
inline Options options_for(Tier tier, const RuntimeContext& context) {
  Options options = context.options();
  if (tier == Tier::Quick) options.stack_size.bytes = quick_stack_size(options.stack_size.bytes, context.limits());
  return options;
}

// The guest's own frames may fill `stack_size`. The host's functions that it calls need room beyond that.
inline std::uint64_t whole_stack_size(const Options& options) {
  constexpr std::uint64_t kHostFrames = 1536 << 10;
  return options.stack_size.bytes + kHostFrames;
}

}  // namespace wherry
