// User, capabilities, security label and seccomp: all that the kernel keeps for each thread.
#pragma once

#include <cstdint>
#include <string>

#include "jail/capabilities.h"
#include "oci/spec.h"

namespace wherry {

class Privileges {
 public:
  // Borrows its arguments. `proc` is a procfs that shows this process.
  Privileges(const ProcessSpec& process, const std::string& seccomp, int proc);

  struct Failure {
    const char* step = nullptr;  // Null on success.
    int number = 0;

    void throw_if_any() const;
  };

  // SELinux lets a process change its label only while it has one thread. The threads that start afterwards have the
  // label and the user, and still the capabilities to finish their set-up.
  void drop_before_threads();

  // The rest. Makes only system calls, so it is safe in a signal handler.
  Failure drop_in_this_thread() const noexcept;

 private:
  const char* change_identity() const noexcept;
  const char* change_capabilities() const noexcept;
  const char* try_drop() const noexcept;

  const ProcessSpec& process_;
  const std::string& seccomp_;
  int proc_;
  std::uint64_t held_;
  CapabilitySets capabilities_;
  bool has_selinux_label_ = false;
  std::string profile_step_;  // AppArmor's.
  std::string profile_request_;
};

}  // namespace wherry
