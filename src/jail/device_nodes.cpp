#include "jail/device_nodes.h"

#include <sys/sysmacros.h>

#include <algorithm>
#include <filesystem>

#include "jail/cgroup/devices.h"
#include "jail/mount_tree.h"
#include "sys/fail.h"
#include "sys/files.h"

namespace wherry {
namespace {

mode_t node_type(const DeviceSpec& device) {
  if (device.type == "c" || device.type == "u") return S_IFCHR;
  if (device.type == "b") return S_IFBLK;
  if (device.type == "p") return S_IFIFO;
  fail(Code::InvalidArgument, "linux.devices: {} has the unknown type {}", quote(device.path), quote(device.type));
}

// Without procfs these lead nowhere. But were they missing, a guest that logs to /dev/stdout would create a file there,
// and lose its output without an error.
void link_standard_streams(int dev) {
  for (int fd = 0; const char* name : {"stdin", "stdout", "stderr"}) {
    if (::symlinkat(fd_path(fd++).c_str(), dev, name) != 0 && errno != EEXIST && errno != EROFS) {
      fail_errno("create /dev/{}", name);
    }
  }
}

}  // namespace

void make_device_nodes(const Spec& spec, int root) {
  // A /dev from the host is the host's to fill.
  if (std::ranges::any_of(spec.mounts, [](const MountSpec& m) { return m.destination == "/dev" && m.is_bind(); }))
    return;
  std::vector<DeviceSpec> devices = spec.devices;
  std::ranges::copy(default_devices(), std::back_inserter(devices));
  std::string folder_path;
  Fd folder;
  for (const auto& device : devices) {
    const std::filesystem::path path = device.path;
    if (!folder || path.parent_path() != folder_path) {
      folder_path = path.parent_path();
      folder = make_path(root, folder_path, Leaf::Folder);
    }
    const std::string name = path.filename();
    if (::mknodat(folder.get(), name.c_str(), node_type(device) | (device.mode & 07777),
                  makedev(device.major, device.minor)) != 0) {
      if (errno == EEXIST) continue;
      fail_errno("create the device {}", device.path);
    }
    if (device.uid == 0 && device.gid == 0) continue;
    check(::fchownat(folder.get(), name.c_str(), host_id(spec.mappings.uids, device.uid),
                     host_id(spec.mappings.gids, device.gid), AT_SYMLINK_NOFOLLOW),
          "set the owner of {}", device.path);
  }
  link_standard_streams(make_path(root, "/dev", Leaf::Folder).get());
}

}  // namespace wherry
