// Keeps Blob::path() usable after Engine::load, since Wasmtime maps a component only by its path.
#pragma once

#include <functional>

#include "wherry/fd.h"

namespace wherry {

class BlobFolder {
 public:
  // Make it in Engine::load, whose working directory is the folder that those paths start from.
  BlobFolder();

  // Every thread has that working directory meanwhile, so nothing else may use a relative path.
  void work_in(const std::function<void()>& work) const;

 private:
  Fd folder_;
};

}  // namespace wherry
