// Locks that all of a node's shims share: one for each entry being compiled, and one for each running compiler. They
// are bytes of one file in /run, so they work when the cache's disk does not, and end with their holder.
#pragma once

#include <cstdint>
#include <string>

#include "sys/deadline.h"

namespace wherry {

inline constexpr const char* kRunFolder = "/run/wherry";

class CompileLocks {
 public:
  CompileLocks();

  bool try_lock_entry(const std::string& name);
  void lock_entry(const std::string& name, const Cancellation* cancellation);
  void take_slot(std::uint32_t slots, Deadline deadline, const Cancellation* cancellation);

 private:
  bool try_lock(std::uint64_t byte);

  Fd file_;
};

}  // namespace wherry
