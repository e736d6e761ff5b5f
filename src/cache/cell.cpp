#include "cache/cell.h"

#include <grp.h>
#include <linux/capability.h>
#include <poll.h>
#include <seccomp.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include <array>
#include <csignal>
#include <memory>

#include "sys/fail.h"
#include "sys/files.h"
#include "sys/read_only_mount.h"

namespace wherry {
namespace {

constexpr uid_t kNobody = 65534;

// On top of the old root, since no folder can be counted on to exist. Absolute paths still lead to the old one.
void enter_new_tmpfs(std::uint64_t size) {
  const Fd context(check(::fsopen("tmpfs", FSOPEN_CLOEXEC), "make the compiler's root"));
  for (const auto& [key, value] :
       {std::pair<const char*, std::string>{"size", std::to_string(size)}, {"nr_inodes", "1024"}, {"mode", "755"}}) {
    check(::fsconfig(context.get(), FSCONFIG_SET_STRING, key, value.c_str(), 0), "set the {} of the compiler's root",
          key);
  }
  check(::fsconfig(context.get(), FSCONFIG_CMD_CREATE, nullptr, nullptr, 0), "make the compiler's root");
  const Fd root(check(::fsmount(context.get(), FSMOUNT_CLOEXEC, MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV),
                      "mount the compiler's root"));
  check(::move_mount(root.get(), "", AT_FDCWD, "/", MOVE_MOUNT_F_EMPTY_PATH), "attach the compiler's root");
  check(::fchdir(root.get()), "enter the compiler's root");
}

// Binds, since a user namespace may mount no procfs of its own where parts of the outer one are covered.
void mount_small_proc() {
  make_dirs("proc/self", 0755);
  check(::mount("/proc/self", "proc/self", nullptr, MS_BIND, nullptr), "mount the compiler's /proc/self");
  check(make_mount_read_only(AT_FDCWD, "proc/self"), "protect the compiler's /proc/self");
  open_file("proc/cpuinfo", O_CREAT | O_RDONLY, 0444);
  check(::mount("/proc/cpuinfo", "proc/cpuinfo", nullptr, MS_BIND, nullptr), "mount the compiler's /proc/cpuinfo");
}

void mount_random_devices() {
  make_dirs("dev", 0755);
  for (const std::string device : {"/dev/random", "/dev/urandom"}) {
    open_file(device.substr(1), O_CREAT | O_RDONLY, 0444);
    check(::mount(device.c_str(), device.substr(1).c_str(), nullptr, MS_BIND, nullptr), "mount {}", device);
  }
}

// The node's mounts are let go, not only hidden: a long compile would otherwise keep other pods' volumes busy.
void enter_empty_root(const Cell& cell) {
  check(::mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr), "make the compiler's mounts private");
  enter_new_tmpfs(cell.scratch_size);
  ::umask(0);
  make_dirs("tmp", 0777);
  ::umask(022);
  if (cell.has_proc) mount_small_proc();
  if (cell.has_random) mount_random_devices();
  check(::syscall(SYS_pivot_root, ".", "."), "change the compiler's root");
  check(::umount2(".", MNT_DETACH), "unmount the node's root");
  check(::chdir("/tmp"), "enter the compiler's scratch folder");
}

// A user namespace need not map nobody, nor let groups change. Its root, without capabilities, is no privileged user of
// the node either.
void become_nobody() {
  if (::setgroups(0, nullptr) != 0 && errno != EPERM) fail_errno("drop the compiler's groups");
  if (::setresgid(kNobody, kNobody, kNobody) != 0 && errno != EINVAL) fail_errno("set the compiler's group");
  if (::setresuid(kNobody, kNobody, kNobody) != 0 && errno != EINVAL) fail_errno("set the compiler's user");
  __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
  const std::array<__user_cap_data_struct, _LINUX_CAPABILITY_U32S_3> none{};
  check(::syscall(SYS_capset, &header, none.data()), "drop the compiler's capabilities");
  ::prctl(PR_SET_DUMPABLE, 0);
}

// No compiler needs these. They reach the network or other programs, are rich in kernel bugs, or escape the memory cap.
void forbid_system_calls() {
  const std::unique_ptr<void, void (*)(void*)> filter(::seccomp_init(SCMP_ACT_ALLOW), ::seccomp_release);
  bool built = filter != nullptr;
  for (const char* name : {"socket", "socketpair", "execve", "execveat", "ptrace", "bpf", "perf_event_open", "unshare",
                           "userfaultfd", "io_uring_setup", "keyctl", "add_key", "request_key", "shmget", "msgget"}) {
    built =
        built && ::seccomp_rule_add(filter.get(), SCMP_ACT_ERRNO(EPERM), ::seccomp_syscall_resolve_name(name), 0) == 0;
  }
  built = built && ::seccomp_rule_add(filter.get(), SCMP_ACT_ERRNO(ENOSYS), SCMP_SYS(clone3), 0) == 0;
  // Threads, but no processes, each of which would have a memory cap of its own.
  const scmp_arg_cmp makes_process{0, SCMP_CMP_MASKED_EQ, CLONE_THREAD, 0};
  built =
      built && ::seccomp_rule_add_array(filter.get(), SCMP_ACT_ERRNO(EPERM), SCMP_SYS(clone), 1, &makes_process) == 0;
  for (const int call : {SCMP_SYS(fork), SCMP_SYS(vfork)}) {
    built = built && ::seccomp_rule_add(filter.get(), SCMP_ACT_ERRNO(EPERM), call, 0) == 0;
  }
  if (!built || ::seccomp_load(filter.get()) != 0) fail(Code::Internal, "cannot load the compiler's seccomp filter");
}

}  // namespace

void lower_limit(int resource, std::uint64_t value) {
  rlimit bounds{};
  check(::getrlimit(resource, &bounds), "read a limit of the compiler");
  bounds.rlim_cur = bounds.rlim_max = std::min<rlim_t>(value, bounds.rlim_max);
  check(::setrlimit(resource, &bounds), "limit the compiler");
}

void enter_open_cell() {
  lower_limit(RLIMIT_CORE, 0);
  // A root that was denied even this has no privilege to lose.
  if (::geteuid() == 0 && ::setgroups(0, nullptr) == 0) become_nobody();
  forbid_system_calls();
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);
}

void enter_cell(const Cell& cell) {
  lower_limit(RLIMIT_CORE, 0);
  enter_empty_root(cell);
  become_nobody();
  forbid_system_calls();

  // Changing user clears this, so it comes last. A pipe without a reader shows that the parent died before.
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (pollfd parent{cell.pipe_to_parent, 0, 0}; ::poll(&parent, 1, 0) != 0) ::_exit(1);
}

}  // namespace wherry
