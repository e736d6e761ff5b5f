#include "pagemap.h"

#include <linux/capability.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>

#include "bridge.h"
#include "wherry/system.h"

namespace wherry {

// The descriptor stays open in the container. Opened with CAP_SYS_ADMIN, it would reveal physical addresses.
bool open_pagemap() {
  __user_cap_header_struct header{.version = _LINUX_CAPABILITY_VERSION_3, .pid = 0};
  std::array<__user_cap_data_struct, _LINUX_CAPABILITY_U32S_3> held{};
  if (::syscall(SYS_capget, &header, held.data()) != 0) return false;
  auto lowered = held;
  lowered.at(CAP_TO_INDEX(CAP_SYS_ADMIN)).effective &= ~CAP_TO_MASK(CAP_SYS_ADMIN);
  if (::syscall(SYS_capset, &header, lowered.data()) != 0) return false;
  const bool opened = bridge::wherry_open_pagemap();
  check_call(::syscall(SYS_capset, &header, held.data()), "restore CAP_SYS_ADMIN");
  return opened;
}

}  // namespace wherry
