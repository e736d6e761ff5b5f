// The optimised code of a guest that has started on Tier::Quick code, for an engine that can change over while it runs.
#pragma once

#include <optional>
#include <string>

#include "wherry/blob.h"

namespace wherry {

class LaterCode {
 public:
  struct Part {
    std::string artifact;  // Its name, or empty for what RuntimeContext::compiled stands for.
    Blob code;
  };

  // The descriptor stays the library's.
  explicit LaterCode(int fd) : fd_(fd) {}

  // Becomes readable when receive() would not wait.
  int fd() const { return fd_; }

  // Waits for the next part. Unset once no more will come, which is also how a failed compile shows.
  std::optional<Part> receive() const;

 private:
  int fd_;
};

}  // namespace wherry
