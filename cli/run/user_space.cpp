#include "run/user_space.h"

#include <sched.h>
#include <sys/mount.h>

#include "sys/fail.h"
#include "sys/files.h"
#include "sys/process.h"

namespace wherry::cli {
namespace {

// After `sudo` or `su`, a variable may still name another user's folder.
std::optional<std::string> own_folder_in(const char* variable) {
  auto path = environment_value(variable);
  struct stat status{};
  const bool is_own = path && path->starts_with('/') && ::stat(path->c_str(), &status) == 0 &&
                      status.st_uid == ::geteuid() && ::access(path->c_str(), W_OK) == 0;
  return is_own ? path : std::nullopt;
}

std::string private_folder(const std::string& path) {
  make_dirs(path, 0700);
  const struct stat status = stat_of(open_file(path, O_PATH | O_NOFOLLOW).get());
  if (!S_ISDIR(status.st_mode) || status.st_uid != ::geteuid() || (status.st_mode & 077) != 0) {
    fail(Code::PermissionDenied, "{} is not a folder of yours alone; remove it, or set XDG_RUNTIME_DIR", path);
  }
  return path;
}

void become_root_of_own_namespaces() {
  const std::string users = text("0 {} 1", ::geteuid());
  const std::string groups = text("0 {} 1", ::getegid());
  check(::unshare(CLONE_NEWUSER | CLONE_NEWNS), "create a user namespace");
  write_control(AT_FDCWD, "/proc/self/setgroups", "deny");
  write_control(AT_FDCWD, "/proc/self/uid_map", users);
  write_control(AT_FDCWD, "/proc/self/gid_map", groups);
}

}  // namespace

UserFolders find_user_folders() {
  const auto runtime = own_folder_in("XDG_RUNTIME_DIR");
  const std::string run = private_folder(
      runtime ? *runtime + "/wherry"
              : text("/tmp/wherry-{}-{}", ::geteuid(), read_file("/proc/sys/kernel/random/boot_id").substr(0, 8)));
  if (const auto caches = own_folder_in("XDG_CACHE_HOME")) return {run, *caches + "/wherry"};
  const auto home = own_folder_in("HOME");
  return {run, home ? *home + "/.cache/wherry" : run + "/cache"};
}

std::string enter_own_mounts(const UserFolders& folders) {
  try {
    if (::geteuid() == 0) {
      check(::unshare(CLONE_NEWNS), "create a mount namespace");
    } else {
      become_root_of_own_namespaces();
    }
    check(::mount(nullptr, "/", nullptr, MS_REC | MS_SLAVE, nullptr), "separate the guest's mounts from yours");
  } catch (const Error& error) {
    fail(error.code(),
         "{}. `wherry run` needs user namespaces, which this system forbids: allow them (on Ubuntu, set the sysctl "
         "kernel.apparmor_restrict_unprivileged_userns to 0; in Docker, run with --privileged), or use sudo",
         error.what());
  }
  const std::string root = folders.run + "/root";
  make_dirs(root, 0700);
  check(::mount("wherry", root.c_str(), "tmpfs", MS_NOSUID, "mode=755"), "mount the guest's root");
  return root;
}

}  // namespace wherry::cli
