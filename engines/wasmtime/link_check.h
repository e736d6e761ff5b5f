// What keeps a guest from linking, as far as names show it before a compile, and in plain words after one.
#pragma once

#include <string>

#include "wherry/linking.h"

namespace wherry {

// Linking::check_names.
void check_guest_names(const RuntimeContext& context, Occasion occasion);

// For the compiler, which alone sees text assembled. So compiled code implies that a module's imports link.
void check_binary_imports(Bytes wasm, const std::string& name);

// Throws Wasmtime's `message` about a component's import in the library's words.
[[noreturn]] void refuse_link(const std::string& name, const std::string& message);

}  // namespace wherry
