// Running a core module in the way that every engine shares.
#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "wherry/engine.h"
#include "wherry/wasi.h"

namespace wherry {

// A loaded module, as an engine presents it.
class CoreModule {
 public:
  CoreModule() = default;
  CoreModule(const CoreModule&) = delete;
  CoreModule& operator=(const CoreModule&) = delete;
  virtual ~CoreModule() = default;

  // Unset unless the module exports a function of that name. It is asked before instantiate().
  virtual std::optional<std::size_t> parameter_count(const std::string& function) const = 0;

  // Binds the imports and runs the start function, if any. Throws an Error if the module cannot be linked.
  virtual std::optional<Trap> instantiate(Wasi& wasi) = 0;

  // Calls an export that takes no parameters, and drops its results.
  virtual std::optional<Trap> call(const std::string& function) = 0;

  // The exports to call: `_initialize`, if there is one, and then `entry`. Throws if they cannot be called, so ask in
  // Linking::link first. The answer is kept.
  const std::vector<std::string>& calls_for(const std::string& entry);

 private:
  std::vector<std::string> calls_;
};

// Checks the entry export, instantiates, and makes the calls.
Outcome run_module(CoreModule& module, const RuntimeContext& context);

// For an engine whose guests use the caller's stack: runs `guest` on this thread, on a stack of the option
// `stack_size` plus a mebibyte for the host's own calls.
Outcome on_guest_stack(const Options& options, const std::function<Outcome()>& guest);

// Whether a fault at this address is that stack running out. Safe in a signal handler.
bool is_past_guest_stack(const void* address);

}  // namespace wherry
