// WASI 0.3's last release candidate declares exactly what 0.3.0 does, but a pre-release matches no other version.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "wherry/blob.h"

namespace wherry {

inline constexpr std::string_view kWasi03Candidate = "@0.3.0-rc-2026-03-15";

// A copy of the component that imports and exports `0.3.0+rc-2026-03-15` instead, or nothing if it names no such
// version. What follows a plus does not count in matching. The names stay distinct from those of 0.3.0, which the
// component may have too, and keep their lengths, so that nothing else moves.
std::vector<std::uint8_t> with_wasi_alias(Bytes component);

}  // namespace wherry
