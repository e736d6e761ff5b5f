// No execve follows confinement, so the capabilities that one would leave are worked out here.
#pragma once

#include <cstdint>

#include "oci/spec.h"

namespace wherry {

struct CapabilitySets {
  std::uint64_t bounding = 0;
  std::uint64_t permitted = 0;  // Also the effective set.
  std::uint64_t inheritable = 0;
  std::uint64_t ambient = 0;

  bool operator==(const CapabilitySets&) const = default;
};

// `held` is what the jail itself has to give.
CapabilitySets capabilities_after_exec(const ProcessSpec& process, std::uint64_t held);

std::uint64_t held_capabilities();

// For the calling thread. Safe in a signal handler; returns what the system call does.
long set_capabilities(std::uint64_t permitted, std::uint64_t inheritable) noexcept;

}  // namespace wherry
