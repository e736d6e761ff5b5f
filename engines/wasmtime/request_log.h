// What the container's log says of a request.
#pragma once

#include <string>

#include "bridge.h"

namespace wherry {

// One line, whatever the guest or the client put into its parts.
std::string describe_failure(const bridge::Failure& failure);

}  // namespace wherry
