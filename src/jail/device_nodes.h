// The nodes and links under the container's /dev.
#pragma once

#include "oci/spec.h"

namespace wherry {

void make_device_nodes(const Spec& spec, int root);

}  // namespace wherry
