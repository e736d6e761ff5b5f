// Drops privileges in every thread. A host plugin's constructor may have started some, and they know nothing of the
// jail.
#pragma once

#include "jail/privileges.h"

namespace wherry {

// Throws unless the kernel reports the same confinement for all threads afterwards.
void drop_in_all_threads(const Privileges& privileges, int proc);

}  // namespace wherry
