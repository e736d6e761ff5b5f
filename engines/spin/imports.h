// What a component of an app may import and must export, as far as names show it.
#pragma once

#include <string>
#include <vector>

#include "wherry/engine.h"

namespace wherry::spin {

std::vector<ProvidedImport> provided_imports();

// Before a compile. It is safe as root, and refuses only what is certain.
void check_component_names(const Blob& wasm, const std::string& name);

// The same for the compiler, which alone sees text assembled and a module made into a component.
void check_component_names(Bytes wasm, const std::string& name);

}  // namespace wherry::spin
