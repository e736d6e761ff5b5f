#include "sys/fail.h"

#include <system_error>

namespace wherry {

// The code stays Unknown: containerd gives NotFound and AlreadyExists a meaning about tasks that a file must not claim.
void throw_errno(int number, const std::string& operation) {
  fail(Code::Unknown, "{}: {}", operation, std::generic_category().message(number));
}

Code code_of(const std::exception& error) {
  const auto* ours = dynamic_cast<const Error*>(&error);
  return ours != nullptr ? ours->code() : Code::Internal;
}

}  // namespace wherry
