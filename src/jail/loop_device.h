// A file as a block device, for a snapshot that is the image of a file system.
#pragma once

#include <string>

#include "wherry/fd.h"

namespace wherry {

// The kernel frees the device once `fd` is closed and no mount uses it, so not even a crash leaves one behind.
struct LoopDevice {
  std::string path;
  Fd fd;
};

struct LoopMode {
  bool read_only = false;
  bool direct_io = false;
};

LoopDevice attach_loop_device(const std::string& file, LoopMode mode);

}  // namespace wherry
