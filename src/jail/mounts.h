// The container's mount namespace: its root, volumes and devices, put together while the host is still visible.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "jail/mount_options.h"
#include "oci/spec.h"
#include "wherry/fd.h"
#include "wherry/options.h"

namespace wherry {

// Returns the future root. `user_namespace` is the container's, or -1.
Fd build_mounts(const Spec& spec, int user_namespace, const Options& options);

// A path in the container beneath which the host's later mounts appear, if there is one.
std::optional<std::string> find_receiver_of_mounts(const Spec& spec);

// A detached copy of the mount's source, idmapped if it asks for that. `user_namespace` is the container's, or -1.
Fd bind_volume(const MountSpec& mount, const MountOptions& options, int user_namespace);

// With the container's SELinux label.
Fd new_tmpfs(const Spec& spec, std::vector<std::string> data);

}  // namespace wherry
