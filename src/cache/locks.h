// Locks that all of a node's compiles share. They are bytes of one file in /run, so they work when the cache's disk
// does not, and end with their holder.
#pragma once

#include <cstdint>
#include <string>

#include "sys/run_folder.h"
#include "wherry/fd.h"

namespace wherry {

// Each object is one holder, and a process that is given its descriptor shares in that.
class CompileLocks {
 public:
  explicit CompileLocks(const std::string& folder = run_folder());
  explicit CompileLocks(Fd file) : file_(std::move(file)) {}

  int fd() const { return file_.get(); }

  bool try_lock(std::uint64_t byte) const;
  void share(std::uint64_t byte) const;  // For a byte that nobody locks alone.
  void unlock(std::uint64_t byte) const;
  bool do_others_hold(std::uint64_t first, std::uint64_t count = 1) const;

 private:
  bool try_set(short type, std::uint64_t byte) const;

  Fd file_;
};

}  // namespace wherry
