// Calls Engine::load, once the jail is confined. The container has no /proc, so an engine that needs paths for its
// blobs is shown the one folder /proc/self/fd, as a detached mount that leads nowhere else: as its working directory,
// or if the paths must be absolute, as the root of a thread.
#pragma once

#include <optional>

#include "jail/rooted_thread.h"
#include "wherry/engine.h"
#include "wherry/fd.h"

namespace wherry {

bool needs_descriptor_folder(const Needs& needs);

// Call it in the process that will load, while the host's /proc is in its mount namespace.
Fd clone_descriptor_folder();

class Loader {
 public:
  // Call it while still privileged. It borrows `descriptor_folder`.
  Loader(const Needs& needs, int descriptor_folder, const Privileges& privileges);

  // Null unless the engine loads on a thread of its own.
  RootedThread* thread() { return thread_ ? &*thread_ : nullptr; }

  void load(Engine& engine, const RuntimeContext& context);

 private:
  int working_folder_ = -1;
  std::optional<RootedThread> thread_;
};

}  // namespace wherry
