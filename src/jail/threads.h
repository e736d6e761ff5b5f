// Drops privileges in every thread. A host plugin's constructor may have started some, and they know nothing of the
// jail.
#pragma once

#include <set>

#include "jail/privileges.h"

namespace wherry {

// `confined` are the jail's own threads, which have seen to it themselves. If there are others, this throws unless the
// kernel reports the same confinement for all threads afterwards.
void drop_in_all_threads(const Privileges& privileges, int proc, const std::set<pid_t>& confined);

}  // namespace wherry
