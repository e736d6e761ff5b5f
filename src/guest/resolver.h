// Asking the C library for a name's addresses.
#pragma once

#include <functional>
#include <string>

#include "wherry/network_policy.h"

namespace wherry {

Lookup resolve(const std::string& name);

// From now on, `run` is given each lookup to carry out, on any thread, and returns when it is done. The jail uses this
// to have lookups read other files than the container's. Call it before the guest runs.
void route_lookups(std::function<void(const std::function<void()>& lookup)> run);

}  // namespace wherry
