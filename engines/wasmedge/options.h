// The WasmEdge shim's own option. docs/options.md describes it.
#pragma once

#include <wherry/options.h>

namespace wherry::wasmedge {

inline const Option<Paths> kPluginDirs{"plugin_dirs"};

inline std::vector<AnyOption> options() { return {kPluginDirs}; }

}  // namespace wherry::wasmedge
