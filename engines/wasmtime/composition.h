// Matches the imports of an image's components with each other's exports.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "wherry/wasm.h"

namespace wherry {

struct ComponentLayer {
  std::string name;  // For messages.
  WasmInterface interface;
};

// Layers are given by their place.
struct Wire {
  std::size_t importer = 0;
  std::string wanted;
  std::size_t exporter = 0;
  std::string offered;

  bool operator==(const Wire&) const = default;
};

// The wires that the first layer needs, directly or through others. An import that no layer exports gets none. Throws
// if an import is ambiguous or forms a cycle.
std::vector<Wire> match_imports(const std::vector<ComponentLayer>& layers);

}  // namespace wherry
