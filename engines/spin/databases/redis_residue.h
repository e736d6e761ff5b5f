// What a guest's Redis command may leave in its connection for the next request to find.
#pragma once

#include <string_view>

#include "../../wasmtime/bridge.h"

namespace wherry::spin {

// A command that is not known counts as lasting, which costs only a new connection.
bridge::Residue redis_residue(std::string_view command);

}  // namespace wherry::spin
