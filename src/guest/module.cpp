#include "wherry/module.h"

#include "sys/fail.h"

namespace wherry {

Outcome run_module(CoreModule& module, const RuntimeContext& context) {
  const std::string initialize = "_initialize";
  const std::string& entry = context.entrypoint().func;

  // Before instantiation, so that no guest code runs for a wrong name.
  if (!module.parameter_count(entry)) fail(Code::NotFound, "the module exports no function {}", quote(entry));
  std::vector<std::string> calls{entry};
  if (entry != initialize && module.parameter_count(initialize)) calls.insert(calls.begin(), initialize);
  for (const std::string& function : calls) {
    if (module.parameter_count(function) == 0U) continue;
    fail(Code::InvalidArgument, "the exported function {} takes parameters, so it cannot be run", quote(function));
  }

  Wasi wasi(context);
  if (auto trap = module.instantiate(wasi)) return *trap;
  for (const std::string& function : calls) {
    if (auto trap = module.call(function)) return *trap;
  }
  return Exit{};
}

}  // namespace wherry
