#include "jail/capabilities.h"

#include <sys/capability.h>
#include <sys/syscall.h>

#include <array>

#include "sys/fail.h"
#include "wherry/fd.h"

namespace wherry {
namespace {

// Not granting a capability that is too new to know only confines more.
std::uint64_t to_bits(const std::vector<std::string>& names) {
  std::uint64_t bits = 0;
  for (const auto& name : names) {
    if (cap_value_t value = 0; ::cap_from_name(name.c_str(), &value) == 0) bits |= std::uint64_t{1} << value;
  }
  return bits;
}

}  // namespace

CapabilitySets capabilities_after_exec(const ProcessSpec& process, std::uint64_t held) {
  const Capabilities wanted = process.capabilities.value_or(Capabilities());
  const std::uint64_t before = to_bits(wanted.permitted) & held;
  CapabilitySets sets;
  sets.bounding = to_bits(wanted.bounding) & held;
  sets.inheritable = to_bits(wanted.inheritable) & sets.bounding;
  sets.ambient = to_bits(wanted.ambient) & sets.inheritable & before;
  // Root regains the bounding set at an exec, unless no_new_privs holds it to what it had.
  const std::uint64_t as_root = process.no_new_privileges ? sets.bounding & before : sets.bounding;
  sets.permitted = process.uid == 0 ? as_root : sets.ambient;
  return sets;
}

std::uint64_t held_capabilities() {
  __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
  std::array<__user_cap_data_struct, 2> halves{};
  check(::syscall(SYS_capget, &header, halves.data()), "read the capabilities");
  return (std::uint64_t{halves[1].permitted} << 32U) | halves[0].permitted;
}

long set_capabilities(std::uint64_t permitted, std::uint64_t inheritable) noexcept {
  __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
  const auto half = [&](unsigned shift) {
    const auto bits = static_cast<std::uint32_t>(permitted >> shift);
    return __user_cap_data_struct{bits, bits, static_cast<std::uint32_t>(inheritable >> shift)};
  };
  const std::array halves{half(0), half(32)};
  return ::syscall(SYS_capset, &header, halves.data());
}

}  // namespace wherry
