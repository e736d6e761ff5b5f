#include "jail/mounts.h"

#include <linux/securebits.h>
#include <sched.h>
#include <sys/fsuid.h>
#include <sys/prctl.h>

#include <algorithm>
#include <array>
#include <filesystem>

#include "jail/device_nodes.h"
#include "jail/mount_tree.h"
#include "jail/user_namespace.h"
#include "sys/fail.h"
#include "sys/files.h"
#include "sys/root_view.h"

namespace wherry {
namespace {

// Interfaces to the kernel, which WASI has no calls for. Through procfs a guest could write to its own engine's memory.
constexpr std::array kLeftOut{"proc", "sysfs", "cgroup", "cgroup2", "mqueue", "devpts"};

Fd new_volume(const Spec& spec, const MountSpec& mount, MountOptions& options, const Fd& existing) {
  if (options.idmap || !mount.mappings.uids.empty()) fail(Code::InvalidArgument, "only binds can be idmapped");
  if (mount.type != "tmpfs") {
    if ((options.own.set & MOUNT_ATTR_RDONLY) != 0) options.data.emplace_back("ro");
    return new_file_system(mount.type, mount.source, file_system_settings(options));
  }
  for (auto& option : options.data) {
    if (!option.starts_with("uid=") && !option.starts_with("gid=")) continue;
    const auto& ranges = option.starts_with('u') ? spec.mappings.uids : spec.mappings.gids;
    if (const auto id = parse_number<std::uint32_t>(option.substr(4)))
      option = text("{}{}", option.substr(0, 4), host_id(ranges, *id));
  }
  // It takes the mode of the folder that it covers, unless a later option says otherwise.
  if (existing) options.data.insert(options.data.begin(), text("mode={:o}", stat_of(existing.get()).st_mode & 07777));
  return new_tmpfs(spec, file_system_settings(options));
}

// Returns a mount that is to become read-only once everything beneath it exists.
Fd mount_volume(const Spec& spec, const MountSpec& mount, int root, int user_namespace, bool force_read_only) {
  MountOptions options = parse_mount_options(mount.options);
  if (force_read_only) options.own.set |= MOUNT_ATTR_RDONLY;
  auto target = RootView(duplicate(root)).resolve(mount.destination);
  if (target.path == "/") fail(Code::InvalidArgument, "it would cover the container's root");

  Fd tree = mount.is_bind() ? bind_volume(mount, options, user_namespace) : new_volume(spec, mount, options, target.fd);
  const bool defer_read_only = !mount.is_bind() && (options.own.set & MOUNT_ATTR_RDONLY) != 0;
  if (defer_read_only) options.own.set &= ~MOUNT_ATTR_RDONLY;
  set_attributes(tree.get(), options.own, false);
  set_attributes(tree.get(), options.recursive, true);
  // A plain `private` would leave the mounts beneath it open to the host's.
  if (!options.propagation.recursive && !options.propagation.receives_mounts()) set_propagation(tree.get(), {});
  if (mount.is_bind()) set_propagation(tree.get(), options.propagation);
  if (!target.fd)
    target.fd = make_path(root, target.path, S_ISDIR(stat_of(tree.get()).st_mode) ? Leaf::Folder : Leaf::File);
  attach(tree.get(), target.fd.get());
  return defer_read_only ? std::move(tree) : Fd();
}

// They outlive the container and are shared with its pod, so a guest could steer the next one's lookups through them.
bool steers_name_lookups(const MountSpec& mount) {
  const auto path = (std::filesystem::path("/") / mount.destination).lexically_normal();
  return path == "/etc/hosts" || path == "/etc/resolv.conf";
}

// A snapshot is a mount of its own, which a user's folder is not.
bool is_snapshot(const std::string& root_path) {
  struct statx status{};
  check(::statx(AT_FDCWD, root_path.c_str(), 0, 0, &status), "examine {}", root_path);
  return (status.stx_attributes & STATX_ATTR_MOUNT_ROOT) != 0;
}

// Programs count on it, and an image of Wasm layers has no files at all. It is part of the writable layer.
void provide_tmp(int root) {
  if (::mkdirat(root, "tmp", S_ISVTX | 0777) == 0 || errno == EEXIST) return;
  const bool is_unwritable = errno == EROFS || errno == EACCES || errno == EPERM;
  if (!is_unwritable) fail_errno("create /tmp");
}

// What is created from here on belongs to that user, while the process keeps its powers.
void create_files_as(uid_t uid, gid_t gid) {
  check(::prctl(PR_SET_SECUREBITS, SECBIT_NO_SETUID_FIXUP), "keep capabilities");
  ::setfsuid(uid);
  ::setfsgid(gid);
  check(::prctl(PR_SET_SECUREBITS, 0), "restore the secure bits");
}

bool root_receives_mounts(const Spec& spec) {
  return parse_mount_options({spec.root_propagation}).propagation.receives_mounts();
}

}  // namespace

Fd bind_volume(const MountSpec& mount, const MountOptions& options, int user_namespace) {
  for (const auto& option : options.data) {
    // Like the kernel, a bind passes over settings of a file system. Any other word might have been a confinement.
    const bool is_setting = option.find('=') != std::string::npos || option == "acl" || option == "noacl";
    if (!is_setting) fail(Code::InvalidArgument, "the option {} is not supported", quote(option));
  }
  Fd tree = clone_tree(AT_FDCWD, mount.source, options.with_submounts);
  if (!mount.mappings.uids.empty() || !mount.mappings.gids.empty()) {
    set_idmap(tree.get(), make_user_namespace(mount.mappings).get(), options.idmap_submounts);
  } else if (options.idmap) {
    if (user_namespace < 0) fail(Code::InvalidArgument, "the option idmap needs mappings or a user namespace");
    set_idmap(tree.get(), user_namespace, options.idmap_submounts);
  }
  return tree;
}

std::optional<std::string> find_receiver_of_mounts(const Spec& spec) {
  for (const auto& mount : spec.mounts) {
    if (mount.is_bind() && parse_mount_options(mount.options).propagation.receives_mounts()) return mount.destination;
  }
  return root_receives_mounts(spec) ? std::optional<std::string>("/") : std::nullopt;
}

Fd new_tmpfs(const Spec& spec, std::vector<std::string> data) {
  if (!spec.mount_label.empty()) data.push_back("context=" + spec.mount_label);
  return new_file_system("tmpfs", "tmpfs", data);
}

Fd build_mounts(const Spec& spec, int user_namespace, const Options& options) {
  check(::unshare(CLONE_NEWNS), "create a mount namespace");
  // Nothing reaches the host even from a shared volume, since a guest cannot mount.
  check(::mount(nullptr, "/", nullptr, MS_REC | MS_SLAVE, nullptr), "separate the container's mounts from the host's");
  // Asked now, while a plain folder has not yet become a mount.
  const bool wants_tmp = !spec.root_read_only && is_snapshot(spec.root_path);
  Fd root = clone_tree(AT_FDCWD, spec.root_path, true);
  if (!root_receives_mounts(spec)) set_propagation(root.get(), {});
  attach(root.get(), open_file(spec.root_path, O_PATH).get());

  ::umask(0);
  if (user_namespace >= 0) create_files_as(host_id(spec.mappings.uids, 0), host_id(spec.mappings.gids, 0));
  // Before the volumes, since one beneath /tmp would leave it an ordinary folder.
  if (wants_tmp) provide_tmp(root.get());
  std::vector<Fd> read_only;
  for (const auto& mount : spec.mounts) {
    if (!mount.is_bind() && std::ranges::count(kLeftOut, mount.type) > 0) continue;
    try {
      const bool force_read_only = options.allowed_hosts && steers_name_lookups(mount);
      if (Fd tree = mount_volume(spec, mount, root.get(), user_namespace, force_read_only))
        read_only.push_back(std::move(tree));
    } catch (const Error& error) {
      fail(error.code(), "the mount at {}: {}", quote(mount.destination), error.what());
    }
  }
  make_device_nodes(spec, root.get());
  make_path(root.get(), spec.process.cwd, Leaf::Folder);
  for (const auto& tree : read_only) set_read_only(tree.get(), false);
  if (user_namespace >= 0) create_files_as(0, 0);
  ::umask(022);
  return root;
}

}  // namespace wherry
