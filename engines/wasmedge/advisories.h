// What the loaded WasmEdge lacks of the fixes that a guest could exploit. A node may use any build, so this is decided
// at run time, from the library's version and from whether it has the patches of patches/.
#pragma once

#include <string>
#include <vector>

namespace wherry::wasmedge {

// Whether the proposal may be turned on.
bool has_safe_gc();
bool has_safe_exceptions();

// One sentence for each fix that is missing.
std::vector<std::string> missing_fixes();

}  // namespace wherry::wasmedge
