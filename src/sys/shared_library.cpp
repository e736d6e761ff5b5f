#include "sys/shared_library.h"

#include <dlfcn.h>

#include "sys/fail.h"

namespace wherry {

SharedLibrary::SharedLibrary(const char* name) : handle_(::dlopen(name, RTLD_LAZY | RTLD_LOCAL), ::dlclose) {
  if (!handle_) fail(Code::FailedPrecondition, "load {}", ::dlerror());
}

void* SharedLibrary::find(const char* symbol) const {
  void* address = ::dlsym(handle_.get(), symbol);
  if (address == nullptr) fail(Code::FailedPrecondition, "load {}", ::dlerror());
  return address;
}

}  // namespace wherry
