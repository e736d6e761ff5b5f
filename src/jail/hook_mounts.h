// Hooks expect the /proc and /sys that the spec lists and the jail leaves out. NVIDIA's binds a file over
// /proc/driver/nvidia/params.
#pragma once

#include <functional>

#include "oci/spec.h"

namespace wherry {

// Shows the host's, read-only, beneath `root` while `hooks` runs. Then they go, with whatever a hook mounted on them.
// Call it inside the container's user namespace: mounts that were made before entering it cannot be removed.
void with_kernel_file_systems(const Spec& spec, int root, const std::function<void()>& hooks);

}  // namespace wherry
