// What a container's process will find in its files, worked out in the shim: the mounts, the masks and the user's
// rights.
#pragma once

#include <sys/types.h>

#include "oci/spec.h"
#include "source/choose.h"
#include "source/image_files.h"

namespace wherry {

// While the container's root is mounted, from `mounts`, but its volumes are not.
CommandFile find_command(const Engine& engine, const Spec& spec, const RootMounts& mounts = {});

// For an exec in the container whose first process is `pid`.
void with_files_of_running(const Spec& spec, const ProcessSpec& exec, pid_t pid,
                           const std::function<void(const ContainerFiles&)>& use);

}  // namespace wherry
