// The jail's side of wherry/own_memory.h.
#pragma once

#include <string>

namespace wherry {

// The folder of the container's memory cgroup. From inside a cgroup namespace it could not be found.
void set_memory_cgroup(std::string folder);

}  // namespace wherry
