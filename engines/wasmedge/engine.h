// What the shim, the runner and the compiler agree on. It calls nothing of WasmEdge.
#pragma once

#include <string>

#include "wherry/engine.h"

namespace wherry::wasmedge {

inline constexpr std::string_view kLogging = "wasi:logging/logging";

class WasmEdge : public Engine {
 public:
  EngineInfo info() const override;
  std::string compiler_settings(const Options& options) const override;
  Outcome run(const RuntimeContext& context) override;
};

}  // namespace wherry::wasmedge
