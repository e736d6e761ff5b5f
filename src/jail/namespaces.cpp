#include "jail/namespaces.h"

#include <grp.h>
#include <net/if.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include <algorithm>
#include <array>
#include <csignal>

#include "jail/mount_tree.h"
#include "sys/fail.h"
#include "sys/files.h"

namespace wherry {
namespace {

struct Kind {
  std::string_view type;
  const char* file;
  int flag;
};

constexpr std::array<Kind, 8> kKinds{{{"mount", "mnt", CLONE_NEWNS},
                                      {"user", "user", CLONE_NEWUSER},
                                      {"pid", "pid", CLONE_NEWPID},
                                      {"network", "net", CLONE_NEWNET},
                                      {"ipc", "ipc", CLONE_NEWIPC},
                                      {"uts", "uts", CLONE_NEWUTS},
                                      {"cgroup", "cgroup", CLONE_NEWCGROUP},
                                      {"time", "time", CLONE_NEWTIME}}};

const Kind& kind_of(std::string_view type) {
  const auto* const kind = std::ranges::find(kKinds, type, &Kind::type);
  if (kind == kKinds.end()) fail(Code::InvalidArgument, "linux.namespaces has the unknown type {}", quote(type));
  return *kind;
}

void require_separate(const Spec& spec, std::string_view type, const std::string& field) {
  const NamespaceSpec* wanted = spec.find_namespace(type);
  const auto identity = [](const std::string& path) { return stat_of(open_file(path, O_PATH).get()).st_ino; };
  if (wanted == nullptr ||
      (!wanted->path.empty() && identity(wanted->path) == identity(text("/proc/self/ns/{}", kind_of(type).file)))) {
    fail(Code::InvalidArgument, "{} would change the host: it needs a {} namespace of the container's own", field,
         type);
  }
}

// Dots and slashes trade places in a name that starts with dots, so that `eth0/1` can stand for the link `eth0.1`.
std::string sysctl_path(std::string name) {
  const auto separator = name.find_first_of("./");
  if (separator != std::string::npos && name[separator] == '.') {
    std::ranges::transform(name, name.begin(), [](char c) { return c == '.' ? '/' : (c == '/' ? '.' : c); });
  }
  return name;
}

std::string_view namespace_of_sysctl(const std::string& name) {
  const std::string path = sysctl_path(name);
  if (std::ranges::count(split(path, '/'), "..") == 0) {
    for (const auto& [prefix, type] :
         {std::pair{"net/", "network"}, std::pair{"kernel/shm", "ipc"}, std::pair{"kernel/msg", "ipc"},
          std::pair{"kernel/sem", "ipc"}, std::pair{"fs/mqueue/", "ipc"}, std::pair{"kernel/domainname", "uts"},
          std::pair{"user/", "user"}}) {
      if (path.starts_with(prefix)) return type;
    }
  }
  fail(Code::InvalidArgument, "linux.sysctl {} would change the host: it belongs to no namespace", quote(name));
}

void bring_up_loopback() {
  const Fd socket(check(::socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0), "create a socket"));
  ifreq link{};
  std::string_view("lo").copy(link.ifr_name, IFNAMSIZ);
  link.ifr_flags = IFF_UP;
  check(::ioctl(socket.get(), SIOCSIFFLAGS, &link), "bring up the loopback link");
}

void become_namespace_root() {
  check(::setresgid(0, 0, 0), "become the user namespace's group 0");
  check(::setresuid(0, 0, 0), "become the user namespace's root");
  ::prctl(PR_SET_DUMPABLE, 0);
}

// The mounts were made by the host's root, who can reach every volume. Copied into a namespace that the container's
// root owns, they are locked; a fresh bind of the root is not, which pivot_root requires.
void hand_mounts_to_user_namespace(Fd& root) {
  check(::fchdir(root.get()), "enter the container's root");
  check(::unshare(CLONE_NEWNS), "create a mount namespace in the user namespace");
  root = clone_tree(AT_FDCWD, ".", true);
  attach(root.get(), AT_FDCWD);
}

}  // namespace

void check_namespaces(const Spec& spec) {
  for (const auto& wanted : spec.namespaces) {
    if (kind_of(wanted.type).flag == CLONE_NEWNS && !wanted.path.empty()) {
      fail(Code::InvalidArgument, "Wherry cannot apply linux.namespaces with the path of a mount namespace");
    }
    if (spec.find_namespace(wanted.type) != &wanted)
      fail(Code::InvalidArgument, "linux.namespaces lists {} twice", wanted.type);
  }
  if (spec.find_namespace("user") == nullptr && (!spec.mappings.uids.empty() || !spec.mappings.gids.empty())) {
    fail(Code::InvalidArgument, "linux.uidMappings and linux.gidMappings need a user namespace");
  }
  if (!spec.hostname.empty()) require_separate(spec, "uts", "hostname");
  if (!spec.domainname.empty()) require_separate(spec, "uts", "domainname");
  for (const auto& [name, value] : spec.sysctl)
    require_separate(spec, namespace_of_sysctl(name), "linux.sysctl " + name);
}

bool can_start_in_pid_namespace(const Spec& spec) {
  return spec.has_own_pid_namespace() && spec.find_namespace("user") == nullptr &&
         spec.find_namespace("time") == nullptr;
}

bool container_must_fork(const Spec& spec) {
  const bool has_pid_or_time = spec.find_namespace("pid") != nullptr || spec.find_namespace("time") != nullptr;
  return has_pid_or_time && !can_start_in_pid_namespace(spec);
}

bool exec_must_fork(const Spec& spec) { return spec.find_namespace("pid") != nullptr; }

void enter_namespaces(const Spec& spec, int user_namespace, Fd& root) {
  // The host's /proc/sys may be read-only, as in a node that is itself a container.
  const Fd proc = spec.sysctl.empty() ? Fd() : new_file_system("proc", "proc", {});

  int fresh = 0;
  for (const auto& wanted : spec.namespaces) {
    const int flag = kind_of(wanted.type).flag;
    if (flag == CLONE_NEWNS || flag == CLONE_NEWUSER || (flag == CLONE_NEWPID && can_start_in_pid_namespace(spec)))
      continue;
    if (wanted.path.empty()) {
      fresh |= flag;
    } else {
      check(::setns(open_file(wanted.path, O_RDONLY).get(), flag), "join the {} namespace {}", wanted.type,
            wanted.path);
    }
  }
  // It comes between the two, so that it owns the new namespaces but need not own the joined ones.
  if (user_namespace >= 0) {
    check(::setns(user_namespace, CLONE_NEWUSER), "enter the user namespace");
    become_namespace_root();
    hand_mounts_to_user_namespace(root);
  }
  check(::unshare(fresh), "create the container's namespaces");

  if ((fresh & CLONE_NEWNET) != 0) bring_up_loopback();
  if (!spec.hostname.empty()) check(::sethostname(spec.hostname.data(), spec.hostname.size()), "set the hostname");
  if (!spec.domainname.empty())
    check(::setdomainname(spec.domainname.data(), spec.domainname.size()), "set the domainname");
  for (const auto& [name, value] : spec.sysctl) {
    try {
      write_control(proc.get(), "sys/" + sysctl_path(name), value);
    } catch (const Error& error) {
      fail(Code::InvalidArgument, "linux.sysctl {}: {}", name, error.what());
    }
  }
}

void join_pid_namespace(int container_pidfd) {
  check(::setns(container_pidfd, CLONE_NEWPID), "join the container's PID namespace");
}

void join_other_namespaces(const Spec& spec, int container_pidfd) {
  int flags = CLONE_NEWNS;
  for (const auto& wanted : spec.namespaces) flags |= kind_of(wanted.type).flag;
  check(::setns(container_pidfd, flags & ~CLONE_NEWPID), "join the container's namespaces");
  if ((flags & CLONE_NEWUSER) != 0) become_namespace_root();
}

// The orphan goes to the shim, which is a subreaper.
void continue_in_child(const std::function<void(pid_t)>& report) {
  Pipe parent_alive = make_pipe();
#ifdef __SANITIZE_THREAD__
  // This sanitizer's fork() gives the child a thread, with which it could join no namespace.
  const auto child = static_cast<pid_t>(check(::syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0), "fork"));
#else
  const pid_t child = check(::fork(), "start the container's process");
#endif
  if (child > 0) {
    report(child);
    ::_exit(0);
  }
  // The parent's report must reach the shim before any of the child's.
  parent_alive.write.reset();
  read_all(parent_alive.read.get(), "a pipe");
  ::setsid();
}

}  // namespace wherry
