#include "wherry/module.h"

#include "guest/entry_calls.h"

namespace wherry {

const std::vector<std::string>& CoreModule::calls_for(const std::string& entry) {
  if (calls_.empty()) calls_ = entry_calls(entry, [this](const std::string& name) { return parameter_count(name); });
  return calls_;
}

Outcome run_module(CoreModule& module, const RuntimeContext& context) {
  // Before instantiation, so that no guest code runs for a wrong name.
  const std::vector<std::string>& calls = module.calls_for(context.entrypoint().func);
  Wasi wasi(context);
  if (auto trap = module.instantiate(wasi)) return *trap;
  for (const std::string& function : calls) {
    if (auto trap = module.call(function)) return *trap;
  }
  return Exit{};
}

}  // namespace wherry
