// The compiler's process. A hostile module may take it over, so it gets sealed inputs, one output and nothing else.
#pragma once

#include <vector>

#include "cache/inputs.h"

namespace wherry {

inline constexpr const char* kCompilerRole = "compiler";

// Returns the sealed output.
Blob run_compiler(Executables& executables, const EngineInfo& engine, const Settings& settings,
                  const std::vector<HashedInput>& sealed, const Cancellation* cancellation);

int compiler_main(Engine& engine);

}  // namespace wherry
