#include "blob_folder.h"

#include <fcntl.h>

#include <exception>

#include "wherry/system.h"

namespace wherry {
namespace {

Fd open_working_folder() {
  Fd folder(::open(".", O_PATH | O_DIRECTORY | O_CLOEXEC));
  check_call(folder.get(), "open the working directory");
  return folder;
}

}  // namespace

BlobFolder::BlobFolder() : folder_(open_working_folder()) {}

void BlobFolder::work_in(const std::function<void()>& work) const {
  const Fd before = open_working_folder();
  check_call(::fchdir(folder_.get()), "enter the folder of descriptors");
  std::exception_ptr failure;
  try {
    work();
  } catch (...) {
    failure = std::current_exception();
  }
  check_call(::fchdir(before.get()), "return to the working directory");
  if (failure) std::rethrow_exception(failure);
}

}  // namespace wherry
