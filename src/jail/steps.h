// The jail's own process, from a fresh exec to the guest's end. steps.cpp lists what it does, in order.
#pragma once

#include "wherry/engine.h"

namespace wherry {

inline constexpr const char* kJailRole = "jail";

[[noreturn]] void jail_main(Engine& engine);

}  // namespace wherry
