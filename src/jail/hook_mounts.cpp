#include "jail/hook_mounts.h"

#include <ranges>
#include <vector>

#include "jail/mount_tree.h"
#include "sys/fail.h"
#include "sys/files.h"
#include "sys/root_view.h"

namespace wherry {
namespace {

// A bind, since a user namespace is not always allowed a new procfs or sysfs. Hooks see the host's files anyway.
Fd lend(const std::string& host_path, int root, const std::string& destination) {
  if (RootView(duplicate(root)).resolve(destination).path == "/")
    fail(Code::InvalidArgument, "the mount at {}: it would cover the container's root", quote(destination));
  Fd tree = clone_tree(AT_FDCWD, host_path, true);
  // Otherwise a link in the image could lead a hook's write to one of the node's settings.
  set_read_only(tree.get(), true);
  set_propagation(tree.get(), {});
  attach(tree.get(), make_path(root, destination, Leaf::Folder).get());
  return tree;
}

}  // namespace

void with_kernel_file_systems(const Spec& spec, int root, const std::function<void()>& hooks) {
  std::vector<Fd> lent;
  for (const auto& mount : spec.mounts) {
    if (mount.is_bind()) continue;
    if (mount.type == "proc") lent.push_back(lend("/proc", root, mount.destination));
    if (mount.type == "sysfs") lent.push_back(lend("/sys", root, mount.destination));
  }
  hooks();
  for (const Fd& tree : std::views::reverse(lent)) detach_all(fd_path(tree.get()), 0);
}

}  // namespace wherry
