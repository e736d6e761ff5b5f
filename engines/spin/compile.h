// Compiles one of an app's components, which may be a core module as the Rust SDK builds it.
#pragma once

#include "wherry/engine.h"

namespace wherry::spin {

void compile_component(const CompileJob& job);

}  // namespace wherry::spin
