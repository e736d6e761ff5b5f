// The one error type. Its message names the operation, the subject and the cause, because it reaches the user of
// `ctr` or `kubectl` as it is.
#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>

namespace wherry {

// The values are gRPC's, which ttrpc shares.
enum class Code : std::uint8_t {
  Cancelled = 1,
  Unknown = 2,
  InvalidArgument = 3,
  DeadlineExceeded = 4,
  NotFound = 5,
  AlreadyExists = 6,
  PermissionDenied = 7,
  ResourceExhausted = 8,
  FailedPrecondition = 9,
  Unimplemented = 12,
  Internal = 13,
  Unavailable = 14,
  DataLoss = 15,
};

class Error : public std::runtime_error {
 public:
  Error(Code code, const std::string& message) : std::runtime_error(message), code_(code) {}

  Code code() const { return code_; }

 private:
  Code code_;
};

}  // namespace wherry
