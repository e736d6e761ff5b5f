#include "jail/mount_tree.h"

#include "sys/fail.h"
#include "sys/files.h"
#include "sys/root_view.h"

namespace wherry {
namespace {

void change(int tree, mount_attr attributes, bool recursive, const char* action) {
  check(::mount_setattr(tree, "", AT_EMPTY_PATH | (recursive ? AT_RECURSIVE : 0), &attributes, sizeof attributes), "{}",
        action);
}

}  // namespace

Fd clone_tree(int dir, const std::string& path, bool with_submounts) {
  const unsigned flags = OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_EMPTY_PATH | (with_submounts ? AT_RECURSIVE : 0);
  return Fd(check(::open_tree(dir, path.c_str(), flags), "bind {}", path));
}

Fd new_file_system(const std::string& type, const std::string& source, const std::vector<std::string>& data) {
  const Fd context(check(::fsopen(type.c_str(), FSOPEN_CLOEXEC), "use the file system type {}", quote(type)));
  if (!source.empty()) {
    check(::fsconfig(context.get(), FSCONFIG_SET_STRING, "source", source.c_str(), 0), "use the source {}", source);
  }
  for (const auto& option : data) {
    const std::string key = option.substr(0, option.find('='));
    const char* value = key == option ? nullptr : &option[key.size() + 1];
    check(::fsconfig(context.get(), value != nullptr ? FSCONFIG_SET_STRING : FSCONFIG_SET_FLAG, key.c_str(), value, 0),
          "use the option {}", key);
  }
  check(::fsconfig(context.get(), FSCONFIG_CMD_CREATE, nullptr, nullptr, 0), "create a {}", type);
  return Fd(check(::fsmount(context.get(), FSMOUNT_CLOEXEC, 0), "mount a {}", type));
}

void set_attributes(int tree, MountAttributes attributes, bool recursive) {
  if (attributes.set != 0 || attributes.clear != 0)
    change(tree, {attributes.set, attributes.clear, 0, 0}, recursive, "set mount options");
}

void set_read_only(int tree, bool recursive) { set_attributes(tree, {MOUNT_ATTR_RDONLY, 0}, recursive); }

void set_propagation(int tree, Propagation propagation) {
  change(tree, {0, 0, propagation.type, 0}, propagation.recursive, "set mount propagation");
}

void set_idmap(int tree, int user_namespace, bool recursive) {
  change(tree, {MOUNT_ATTR_IDMAP, 0, 0, static_cast<std::uint64_t>(user_namespace)}, recursive, "idmap the mount");
}

void attach(int tree, int target) {
  check(::move_mount(tree, "", target, "", MOVE_MOUNT_F_EMPTY_PATH | MOVE_MOUNT_T_EMPTY_PATH), "attach the mount");
}

void detach_all(const std::string& path, int flags) {
  while (::umount2(path.c_str(), MNT_DETACH | flags) == 0) {
  }
  if (errno != EINVAL && errno != ENOENT) fail_errno("unmount {}", path);
}

Fd make_path(int root, const std::string& path, Leaf leaf) {
  auto resolved = RootView(duplicate(root)).resolve(path);
  if (resolved.fd) return std::move(resolved.fd);
  Fd current = duplicate(root);
  const auto names = split(resolved.path, '/');
  for (const auto& part : names) {
    const std::string name(part);
    const bool is_file = leaf == Leaf::File && &part == &names.back();
    const int made = is_file ? ::mknodat(current.get(), name.c_str(), S_IFREG | 0644, 0)
                             : ::mkdirat(current.get(), name.c_str(), 0755);
    if (made != 0 && errno != EEXIST) fail_errno("create {}", resolved.path);
    current = open_at(current.get(), name, O_PATH | O_NOFOLLOW | (is_file ? 0 : O_DIRECTORY));
  }
  return current;
}

}  // namespace wherry
