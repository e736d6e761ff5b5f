#include "jail/privileges.h"

#include <linux/keyctl.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "jail/seccomp.h"
#include "jail/selinux_label.h"
#include "sys/fail.h"
#include "sys/files.h"

namespace wherry {
namespace {

bool has(std::uint64_t set, unsigned capability) { return ((set >> capability) & 1U) != 0; }

// As in a user namespace that an ordinary user made.
bool are_groups_fixed(int proc) noexcept {
  const int cause = errno;
  char first = 0;
  std::ignore = ::read(Fd(::openat(proc, "self/setgroups", O_RDONLY | O_CLOEXEC)).get(), &first, 1);
  errno = cause;
  return first == 'd';
}

}  // namespace

Privileges::Privileges(const ProcessSpec& process, const std::string& seccomp, int proc)
    : process_(process),
      seccomp_(seccomp),
      proc_(proc),
      held_(held_capabilities()),
      capabilities_(capabilities_after_exec(process, held_)) {
  const bool apparmor = !process.apparmor_profile.empty() && process.apparmor_profile != "unconfined";
  if (apparmor && !process.selinux_label.empty()) {
    fail(Code::InvalidArgument, "Wherry cannot apply both process.apparmorProfile and process.selinuxLabel");
  }
  if (apparmor) {
    profile_step_ = text("apply process.apparmorProfile {}", quote(process.apparmor_profile));
    profile_request_ = "changeprofile " + process.apparmor_profile;
  }
}

// The label comes after the identity, since a policy need not let it change that.
void Privileges::drop_before_threads() {
  if (process_.selinux_label.empty()) return;
  const Fd current = open_selinux_label(proc_);
  if (const char* failed = change_identity()) throw_errno(errno, failed);
  take_selinux_label(process_.selinux_label, current.get(), proc_);
  has_selinux_label_ = true;
}

// These are the raw calls, since the C library's would signal every other thread.
const char* Privileges::change_identity() const noexcept {
  // The host's session keyring would give its keys to whoever holds it.
  if (::syscall(SYS_keyctl, KEYCTL_JOIN_SESSION_KEYRING, nullptr) < 0 && errno != ENOSYS)
    return "leave the host's keyring";
  for (unsigned capability = 0; capability < 64; ++capability) {
    if (has(capabilities_.bounding, capability) || ::prctl(PR_CAPBSET_DROP, capability) == 0) continue;
    if (errno == EINVAL) break;  // Past the kernel's last one.
    return "apply process.capabilities.bounding";
  }
  if (::prctl(PR_SET_KEEPCAPS, 1) != 0) return "keep capabilities";
  if (::syscall(SYS_setgroups, process_.additional_gids.size(), process_.additional_gids.data()) != 0 &&
      !(process_.additional_gids.empty() && are_groups_fixed(proc_))) {
    return "apply process.user.additionalGids";
  }
  if (::syscall(SYS_setresgid, process_.gid, process_.gid, process_.gid) != 0) return "apply process.user.gid";
  if (::syscall(SYS_setresuid, process_.uid, process_.uid, process_.uid) != 0) return "apply process.user.uid";
  if (::prctl(PR_SET_KEEPCAPS, 0) != 0 || ::prctl(PR_SET_DUMPABLE, 0) != 0) return "forbid tracing";
  return set_capabilities(held_, 0) != 0 ? "keep capabilities" : nullptr;
}

const char* Privileges::change_capabilities() const noexcept {
  if (set_capabilities(capabilities_.permitted, capabilities_.inheritable) != 0) return "apply process.capabilities";
  for (unsigned capability = 0; capability < 64; ++capability) {
    if (has(capabilities_.ambient, capability) &&
        ::prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_RAISE, capability, 0, 0) != 0) {
      return "apply process.capabilities.ambient";
    }
  }
  return nullptr;
}

const char* Privileges::try_drop() const noexcept {
  const bool has_profile = !profile_request_.empty();
  const Fd profile(has_profile ? ::openat(proc_, "thread-self/attr/apparmor/current", O_WRONLY | O_CLOEXEC) : -1);
  if (has_profile && !profile) return profile_step_.c_str();
  if (const char* failed = has_selinux_label_ ? nullptr : change_identity()) return failed;

  // Without no_new_privs a filter takes CAP_SYS_ADMIN, so it must go in early and allow the calls that follow. An
  // SELinux label need not allow that capability, and a guest, which executes nothing, loses nothing by no_new_privs.
  const bool no_new_privileges = process_.no_new_privileges || (has_selinux_label_ && !seccomp_.empty());
  const bool filter_early = !seccomp_.empty() && !no_new_privileges;
  if (filter_early && load_seccomp(seccomp_) != 0) return "apply linux.seccomp";
  if (const char* failed = change_capabilities()) return failed;
  if (profile && ::write(profile.get(), profile_request_.data(), profile_request_.size()) < 0)
    return profile_step_.c_str();
  if (no_new_privileges && ::prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0) return "apply process.noNewPrivileges";
  if (!seccomp_.empty() && !filter_early && load_seccomp(seccomp_) != 0) return "apply linux.seccomp";
  return nullptr;
}

void Privileges::Failure::throw_if_any() const {
  if (step != nullptr) throw_errno(number, step);
}

Privileges::Failure Privileges::drop_in_this_thread() const noexcept {
  const char* step = try_drop();
  return {step, errno};
}

}  // namespace wherry
