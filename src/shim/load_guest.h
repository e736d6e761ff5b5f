// From a jail that is building itself to one that has loaded its guest.
#pragma once

#include <functional>

#include "jail/launch.h"
#include "shim/code_supply.h"

namespace wherry {

// If the engine fails for want of better code, a second jail gets that code, and its answer is final. The first is gone
// when `begin_again` is called.
ReadyJail load_guest(JailLaunch first, CodeSupply& guest, const Requester& requester,
                     const std::function<JailLaunch()>& begin_again);

}  // namespace wherry
