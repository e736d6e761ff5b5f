#include "sys/shared_library.h"

#include <dlfcn.h>

#include "sys/fail.h"

namespace wherry {

void* load_function(const char* library, const char* name) {
  void* handle = ::dlopen(library, RTLD_LAZY | RTLD_LOCAL);
  void* address = handle != nullptr ? ::dlsym(handle, name) : nullptr;
  if (address == nullptr) fail(Code::FailedPrecondition, "load {}", ::dlerror());
  return address;
}

}  // namespace wherry
