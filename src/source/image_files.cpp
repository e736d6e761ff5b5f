#include "source/image_files.h"

#include <linux/magic.h>
#include <linux/openat2.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <sys/vfs.h>
#include <sys/xattr.h>

#include <algorithm>
#include <filesystem>

#include "sys/fail.h"
#include "sys/files.h"

namespace wherry {
namespace {

namespace fs = std::filesystem;

struct Overlay {
  std::string upper;
  std::vector<std::string> lowers;  // The topmost first.
};

// Unset unless the overlay with this root is in the table.
std::optional<std::string> options_in_mount_table(dev_t root) {
  const std::string device = text("{}:{}", major(root), minor(root));
  const std::string table = read_file("/proc/self/mountinfo");
  for (const auto line : split(table, '\n')) {
    if (const auto fields = split(line, ' '); fields.at(2) == device) return std::string(fields.back());
  }
  return std::nullopt;
}

// The request comes first, since the kernel is given shortened or idmapped paths for some roots.
Overlay overlay_of(dev_t root, const RootMounts& mounts) {
  std::string options;
  if (mounts.empty()) {
    options = options_in_mount_table(root).value_or("");
  } else if (mounts.size() == 1 && mounts[0].type() == "overlay") {
    options = join({mounts[0].options().begin(), mounts[0].options().end()}, ",");
  }
  Overlay overlay;
  for (const auto option : split(options, ',')) {
    const auto value = option.substr(option.find('=') + 1);
    if (option.starts_with("upperdir=")) overlay.upper = value;
    if (option.starts_with("lowerdir=")) {
      const auto folders = split(value, ':');
      overlay.lowers = {folders.begin(), folders.end()};
    }
  }
  return overlay;
}

// containerd keeps each snapshot in snapshots/NUMBER/fs, and puts only committed ones beneath a writable one. Any
// other lower folder may be somebody's working copy.
bool is_made_of_snapshots(const Overlay& overlay) {
  const fs::path store = fs::path(overlay.upper).parent_path().parent_path();
  const auto is_snapshot = [&](const fs::path& folder) {
    return folder.filename() == "fs" && folder.parent_path().parent_path() == store;
  };
  return store.is_absolute() && store.filename() == "snapshots" && is_snapshot(overlay.upper) &&
         std::ranges::all_of(overlay.lowers, is_snapshot);
}

// Empty when the layer has nothing there. A link or a mount on the way is an error.
Fd find_in_layer(const Fd& layer, const std::string& path) {
  const open_how how{O_PATH | O_CLOEXEC, 0, RESOLVE_IN_ROOT | RESOLVE_NO_SYMLINKS | RESOLVE_NO_XDEV};
  Fd file(static_cast<int>(::syscall(SYS_openat2, layer.get(), path.c_str(), &how, sizeof how)));
  if (!file && errno != ENOENT) fail_errno("find {} in a layer", path);
  return file;
}

bool is_overlay(int fd) {
  struct statfs filesystem{};
  return ::fstatfs(fd, &filesystem) == 0 && filesystem.f_type == OVERLAYFS_SUPER_MAGIC;
}

// Such a file has the right size, but its bytes are in a deeper layer.
bool may_hold_only_metadata(int file) {
  return std::ranges::any_of(std::array{"trusted.overlay.metacopy", "user.overlay.metacopy"}, [&](const char* name) {
    return ::fgetxattr(file, name, nullptr, 0) >= 0 || (errno != ENODATA && errno != ENOTSUP);
  });
}

std::optional<Blob> find_lower(int root, const Overlay& overlay, const std::string& path, const Blob& shown) {
  const Fd upper = open_file(overlay.upper, O_PATH | O_DIRECTORY);
  if (find_in_layer(upper, path)) return std::nullopt;
  for (const auto& lower : overlay.lowers) {
    const Fd found = find_in_layer(open_file(lower, O_PATH | O_DIRECTORY), path);
    if (!found) continue;
    const struct stat status = stat_of(found.get());
    // The overlay passes on the inode numbers of the writable layer's file system alone.
    if (!S_ISREG(status.st_mode) || status.st_dev != stat_of(upper.get()).st_dev) return std::nullopt;
    // The compiler, and a jail in a user namespace, may open it again as users that the layer does not know.
    if ((status.st_mode & S_IROTH) == 0) return std::nullopt;
    Blob file(reopen_read_only(found.get()).release(), status.st_size);
    if (!shows_image_file(root, shown, file) || may_hold_only_metadata(file.fd())) return std::nullopt;
    return file;
  }
  return std::nullopt;
}

}  // namespace

// A copy in the writable layer keeps its inode number, but not its time of change, which only the kernel sets.
bool shows_image_file(int root, const Blob& shown, const Blob& in_image) {
  const struct stat seen = stat_of(shown.fd());
  const struct stat real = stat_of(in_image.fd());
  return is_overlay(root) && !is_overlay(in_image.fd()) && seen.st_dev == stat_of(root).st_dev &&
         seen.st_ino == real.st_ino && seen.st_size == real.st_size && seen.st_ctim.tv_sec == real.st_ctim.tv_sec &&
         seen.st_ctim.tv_nsec == real.st_ctim.tv_nsec;
}

std::optional<Blob> open_in_image(const std::string& root, const RootMounts& mounts, const std::string& path,
                                  const Blob& shown) {
  if (!is_overlay(shown.fd())) return std::nullopt;
  try {
    const Fd top = open_file(root, O_PATH | O_DIRECTORY);
    const Overlay overlay = overlay_of(stat_of(top.get()).st_dev, mounts);
    return is_made_of_snapshots(overlay) ? find_lower(top.get(), overlay, path, shown) : std::nullopt;
  } catch (const Error&) {
    return std::nullopt;
  }
}

}  // namespace wherry
