// The options of a mount, as mount(8) and the OCI spec spell them.
#pragma once

#include <sys/mount.h>

#include <cstdint>
#include <string>
#include <vector>

namespace wherry {

struct MountAttributes {
  std::uint64_t set = 0;
  std::uint64_t clear = 0;
};

struct Propagation {
  std::uint64_t type = MS_PRIVATE;
  bool recursive = true;
};

struct MountOptions {
  MountAttributes own;
  MountAttributes recursive;
  Propagation propagation;
  bool with_submounts = false;
  bool idmap = false;
  bool idmap_submounts = false;
  std::vector<std::string> data;  // For the file system.
};

MountOptions parse_mount_options(const std::vector<std::string>& options);

}  // namespace wherry
