// A folder's entries by their index. A guest asks again from the last one that did not fit its buffer, so those of the
// latest call are kept, and a whole listing reads the folder once.
#pragma once

#include <dirent.h>

#include <cstdint>
#include <deque>
#include <memory>
#include <string>

namespace wherry::wasi {

class Listing {
 public:
  struct Entry {
    std::string name;
    std::uint64_t inode = 0;
    std::uint32_t type = 0;  // The S_IFMT bits of a mode.
  };

  explicit Listing(int folder);

  // No earlier entry will be asked for before the next call of this. At 0 the folder is read afresh.
  void start_at(std::uint64_t index);

  // Null past the end.
  const Entry* entry(std::uint64_t index);

 private:
  bool read_one();

  std::unique_ptr<DIR, int (*)(DIR*)> stream_;
  std::deque<Entry> kept_;
  std::uint64_t first_kept_ = 0;
};

}  // namespace wherry::wasi
