// What the shim, the runner and the compiler agree on. It calls nothing of WasmEdge.
#pragma once

#include <string>

#include "wherry/linking.h"

namespace wherry::wasmedge {

class WasmEdge : public Engine, public Linking {
 public:
  EngineInfo info() const override;
  std::string compiler_settings(const Options& options) const override;
  void check_names(const RuntimeContext& context, Occasion occasion) const override;
  void link(const RuntimeContext& context, Occasion occasion) override;
  Outcome run(const RuntimeContext& context) override;
};

}  // namespace wherry::wasmedge
