// The files that a container's environment names. An image can set that, so they are held to the guest's preopens.
#pragma once

#include <string>

#include "wherry/guest_files.h"

namespace wherry {

// `path` is absolute, and `flags` are open(2)'s. The error is EPERM for a path outside the preopens.
GuestFiles::Opened open_named(const GuestFiles& files, const std::string& path, int flags);

// Returns an errno, or zero. EFBIG is for more than 1 MiB, which Kubernetes allows a whole ConfigMap or Secret.
int read_small_file(int fd, std::string& contents);

// For the error of the above, as "PATH: CAUSE".
std::string describe_failure(const std::string& path, int error);

}  // namespace wherry
