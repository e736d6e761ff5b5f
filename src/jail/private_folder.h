// What is behind private_folder() of wherry/system.h.
#pragma once

#include "oci/spec.h"

namespace wherry {

// In the jail, while it may still mount. The folder lasts as long as the process.
void make_private_folder(const Spec& spec);

}  // namespace wherry
