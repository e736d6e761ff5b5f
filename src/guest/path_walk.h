// Resolving a guest's path one name at a time, for when the kernel cannot do it in one call: a link leaves the folder
// that the path starts in, or it matters which preopen the path ends in.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "wherry/guest_files.h"

namespace wherry {

// The same folder through another mount is another place, which may be read-only where this one is not.
struct FolderIdentity {
  std::uint64_t mount = 0;
  std::uint64_t inode = 0;
  std::uint64_t device = 0;

  bool operator==(const FolderIdentity&) const = default;
};

class PathWalker {
 public:
  // Borrows the descriptors.
  PathWalker(int root, const std::vector<GuestFiles::Folder>& preopens);

  GuestFiles::Place walk(int start, std::string_view path, GuestFiles::Last last) const;

  // Unset outside every preopen.
  std::optional<bool> is_read_only(int folder) const;

 private:
  class Walk;

  std::optional<bool> is_read_only_preopen(const FolderIdentity& folder) const;

  int root_;
  FolderIdentity root_identity_;
  std::vector<std::pair<FolderIdentity, bool>> preopens_;  // With whether it is read-only.
};

}  // namespace wherry
