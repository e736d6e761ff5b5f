// Through procfs a guest could write to its own engine's memory, and a volume can bring one in at any time.
#pragma once

#include "sys/files.h"

namespace wherry {

// Their files have no blocks. That spares most others the question, which a network file system sends to its server.
inline bool is_kernel_file(int fd, const struct stat& status) { return status.st_blocks == 0 && is_kernel_file(fd); }

}  // namespace wherry
