#pragma once

#include <fcntl.h>
#include <sys/mount.h>

#include <cstdint>

namespace wherry {

// The mount at `path`, or `dir` itself if that is empty. It also loses `cleared_attributes`. Returns -1 on failure.
inline int make_mount_read_only(int dir, const char* path = "", std::uint64_t cleared_attributes = 0) {
  mount_attr attributes{MOUNT_ATTR_RDONLY, cleared_attributes, 0, 0};
  return ::mount_setattr(dir, path, AT_EMPTY_PATH, &attributes, sizeof attributes);
}

}  // namespace wherry
