#include "shim/load_guest.h"

namespace wherry {
namespace {

ReadyJail hand_over(JailLaunch jail, CodeSupply& guest) {
  jail.hand_over(guest.payload());
  ReadyJail ready = std::move(jail).await_ready();
  guest.on_loaded();
  return ready;
}

}  // namespace

ReadyJail load_guest(JailLaunch first, CodeSupply& guest, const Requester& requester,
                     const std::function<JailLaunch()>& begin_again) {
  try {
    return hand_over(std::move(first), guest);
  } catch (const Error& failure) {
    if (!guest.mend(requester, failure)) throw;
  }
  return hand_over(begin_again(), guest);
}

}  // namespace wherry
