// The snapshotter's mounts at the bundle's `rootfs`, in the shim's own mount namespace.
#pragma once

#include <string>

#include "sys/deadline.h"
#include "task.pb.h"

namespace wherry {

// Changes the calling thread's working directory, so call it from a thread of its own.
void mount_rootfs(const pb::CreateRequest& request, const Cancellation* cancellation = nullptr);
void unmount_rootfs(const std::string& bundle);

}  // namespace wherry
