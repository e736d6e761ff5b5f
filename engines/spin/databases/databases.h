// Spin's interfaces to Redis and PostgreSQL, for each component that imports one.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "../../wasmtime/bridge.h"
#include "../outbound_hosts.h"
#include "wherry/runtime_context.h"

namespace wherry::spin {

// It lives until the process ends.
class Databases {
 public:
  explicit Databases(const RuntimeContext& context);
  ~Databases();

  static std::vector<std::string> provided();

  // Call it once for each component. `hosts` must live as long as this.
  std::vector<const bridge::Extension*> extensions_for(const OutboundHosts& hosts,
                                                       const std::vector<std::string>& imports);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace wherry::spin
