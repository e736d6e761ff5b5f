// A library that few nodes need, loaded when one does, so that the others pay nothing for it.
#pragma once

#include <memory>
#include <string>

namespace wherry {

class SharedLibrary {
 public:
  explicit SharedLibrary(const char* name);

  template <typename Function>
  Function* function(const char* name) const {
    return reinterpret_cast<Function*>(find(name));
  }

 private:
  void* find(const char* symbol) const;

  std::unique_ptr<void, int (*)(void*)> handle_;
};

}  // namespace wherry
