// What the shim, the runner and the compiler agree on. It calls nothing of WasmEdge.
#pragma once

#include <filesystem>
#include <string>

#include "wherry/engine.h"

namespace wherry::wasmedge {

// `wherry doctor` passes this to the shim, which passes it on to the runner.
inline constexpr std::string_view kListPlugins = "plugins";

class WasmEdge : public Engine {
 public:
  EngineInfo info() const override;
  std::string compiler_settings(const Options& options) const override;
  Outcome run(const RuntimeContext& context) override;
};

std::filesystem::path shim_folder();

}  // namespace wherry::wasmedge
