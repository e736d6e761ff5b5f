#include "jail/root.h"

#include <sys/syscall.h>
#include <sys/sysmacros.h>

#include <algorithm>

#include "jail/mount_tree.h"
#include "jail/mounts.h"
#include "options/option_values.h"
#include "sys/fail.h"
#include "sys/files.h"
#include "sys/root_view.h"

namespace wherry {
namespace {

// mountinfo writes a few characters as a backslash and three octal digits.
std::string unescape(std::string_view field) {
  std::string path;
  for (std::size_t i = 0; i < field.size(); ++i) {
    unsigned char byte = field[i];
    if (byte == '\\' && i + 3 < field.size()) {
      std::from_chars(&field[i + 1], &field[i + 1] + 3, byte, 8);
      i += 3;
    }
    path += static_cast<char>(byte);
  }
  return path;
}

class Root {
 public:
  Root(const Spec& spec, int root) : spec_(spec), root_(root), view_(duplicate(root)) {}

  void mask(const std::string& path) const {
    if (const Fd target = view_.resolve(path).fd) cover(target.get());
  }

  void make_read_only(const std::string& path) const {
    const auto target = view_.resolve(path);
    if (target.path == "/") return set_read_only(root_, true);
    if (!target.fd) return;
    const Fd tree = clone_tree(target.fd.get(), "", true);
    set_read_only(tree.get(), true);
    attach(tree.get(), target.fd.get());
  }

  // A volume can bring them in. By now the table lists only the container's own mounts, so it is short.
  void hide_kernel_file_systems(int proc) const {
    const std::string table = read_all(open_at(proc, "self/mountinfo", O_RDONLY).get(), "mountinfo");
    for (const auto line : split(table, '\n')) {
      const auto tail = line.substr(line.find(" - ") + 3);
      if (!tail.starts_with("proc ") && !tail.starts_with("sysfs ")) continue;
      const auto target = view_.resolve(unescape(split(line, ' ').at(4)));
      if (target.path == "/") fail(Code::InvalidArgument, "the container's root is a procfs or sysfs");
      if (target.fd && is_kernel_file(target.fd.get())) cover(target.fd.get());
    }
  }

  // On a tmpfs of its own, so that nothing is written to the image.
  void show(const Fd& tree, const std::string& top, const std::string& rest, Leaf leaf) const {
    const Fd holder = new_tmpfs(spec_, {"mode=755", "size=4k"});
    attach(holder.get(), make_path(root_, top, Leaf::Folder).get());
    set_read_only(tree.get(), true);
    set_propagation(tree.get(), {});
    attach(tree.get(), make_path(holder.get(), rest, leaf).get());
    set_read_only(holder.get(), false);
  }

 private:
  void cover(int target) const {
    const Fd blank = S_ISDIR(stat_of(target).st_mode) ? new_tmpfs(spec_, {"mode=755", "size=4k"}) : null_device();
    set_read_only(blank.get(), false);
    attach(blank.get(), target);
  }

  Fd null_device() const {
    const Fd null = view_.resolve("/dev/null").fd;
    if (!null || !S_ISCHR(stat_of(null.get()).st_mode) || stat_of(null.get()).st_rdev != makedev(1, 3)) {
      fail(Code::InvalidArgument, "cannot mask a file: the container's /dev/null is not the null device");
    }
    return clone_tree(null.get(), "", false);
  }

  const Spec& spec_;
  int root_;
  RootView view_;
};

// The kernel enforces it, not only the engine, unless that would take a writable preopen beneath it along needlessly.
bool needs_read_only_mount(const Preopen& preopen, const std::vector<Preopen>& all) {
  const auto exposes_it = [&](const Preopen& other) { return exposes(other, preopen); };
  const auto is_writable_beneath = [&](const Preopen& other) {
    return !other.read_only && exposes({preopen.path, false}, {other.path, true});
  };
  return preopen.read_only && (std::ranges::any_of(all, exposes_it) || std::ranges::none_of(all, is_writable_beneath));
}

void pivot(int root) {
  check(::fchdir(root), "enter the container's root");
  check(::syscall(SYS_pivot_root, ".", "."), "change to the container's root");
  check(::umount2(".", MNT_DETACH), "unmount the host's root");
  check(::chdir("/"), "enter the container's root");
}

}  // namespace

void refuse_plugins_beside_late_mounts(const Spec& spec, Needs needs) {
  if (!needs.cpu_info) return;
  if (const auto path = find_receiver_of_mounts(spec)) {
    fail(Code::InvalidArgument,
         "the guest uses a plugin, so the mount at {} cannot have HostToContainer, Bidirectional, slave or shared "
         "propagation: the plugin could open a procfs that the host mounts there later",
         quote(*path));
  }
}

void enter_root(const Spec& spec, const Options& options, Needs needs, int root, int proc) {
  refuse_plugins_beside_late_mounts(spec, needs);
  const Fd cpu_description = needs.cpu_info ? clone_tree(AT_FDCWD, "/proc/cpuinfo", false) : Fd();
  const Fd cpu_topology = needs.cpu_info ? clone_tree(AT_FDCWD, "/sys/devices/system/cpu", true) : Fd();
  pivot(root);

  const Root finished(spec, root);
  finished.hide_kernel_file_systems(proc);
  if (needs.cpu_info) {
    finished.show(cpu_description, "/proc", "cpuinfo", Leaf::File);
    finished.show(cpu_topology, "/sys", "devices/system/cpu", Leaf::Folder);
  }
  for (const auto& path : spec.read_only_paths) finished.make_read_only(path);
  for (const auto& preopen : options.preopens) {
    if (needs_read_only_mount(preopen, options.preopens)) finished.make_read_only(preopen.path);
  }
  for (const auto& path : spec.masked_paths) finished.mask(path);
  if (spec.root_read_only) set_read_only(root, false);
  if (!spec.root_propagation.empty()) set_propagation(root, parse_mount_options({spec.root_propagation}).propagation);
}

void change_root(int root) {
  check(::fchdir(root), "enter a root");
  check(::chroot("."), "change the root");
}

}  // namespace wherry
