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

  bool receives_mounts() const { return type == MS_SLAVE || type == MS_SHARED; }
};

struct MountOptions {
  MountAttributes own;
  MountAttributes recursive;
  Propagation propagation;
  unsigned long file_system_flags = 0;  // MS_SYNCHRONOUS and the like. A bind keeps those of its source.
  bool with_submounts = false;
  bool idmap = false;
  bool idmap_submounts = false;
  std::vector<std::string> data;  // For the file system.
};

MountOptions parse_mount_options(const std::vector<std::string>& options);

// The data and the flags together, as new_file_system takes them.
std::vector<std::string> file_system_settings(const MountOptions& options);

}  // namespace wherry
