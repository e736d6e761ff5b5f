#include "jail/mount_options.h"

#include <algorithm>
#include <array>
#include <string_view>

namespace wherry {
namespace {

// Replaces the bits of `mask` by `value`.
struct AttributeOption {
  std::string_view name;
  std::uint64_t mask;
  std::uint64_t value;
};

constexpr std::array<AttributeOption, 18> kAttributes{{
    {"ro", MOUNT_ATTR_RDONLY, MOUNT_ATTR_RDONLY},
    {"nosuid", MOUNT_ATTR_NOSUID, MOUNT_ATTR_NOSUID},
    {"nodev", MOUNT_ATTR_NODEV, MOUNT_ATTR_NODEV},
    {"noexec", MOUNT_ATTR_NOEXEC, MOUNT_ATTR_NOEXEC},
    {"nodiratime", MOUNT_ATTR_NODIRATIME, MOUNT_ATTR_NODIRATIME},
    {"nosymfollow", MOUNT_ATTR_NOSYMFOLLOW, MOUNT_ATTR_NOSYMFOLLOW},
    {"rw", MOUNT_ATTR_RDONLY, 0},
    {"suid", MOUNT_ATTR_NOSUID, 0},
    {"dev", MOUNT_ATTR_NODEV, 0},
    {"exec", MOUNT_ATTR_NOEXEC, 0},
    {"diratime", MOUNT_ATTR_NODIRATIME, 0},
    {"symfollow", MOUNT_ATTR_NOSYMFOLLOW, 0},
    {"noatime", MOUNT_ATTR__ATIME, MOUNT_ATTR_NOATIME},
    {"strictatime", MOUNT_ATTR__ATIME, MOUNT_ATTR_STRICTATIME},
    {"relatime", MOUNT_ATTR__ATIME, MOUNT_ATTR_RELATIME},
    {"atime", MOUNT_ATTR__ATIME, MOUNT_ATTR_RELATIME},
    {"nostrictatime", MOUNT_ATTR__ATIME, MOUNT_ATTR_RELATIME},
    {"norelatime", MOUNT_ATTR__ATIME, MOUNT_ATTR_STRICTATIME},
}};

struct FileSystemFlag {
  std::string_view on;
  std::string_view off;
  unsigned long flag;
};

constexpr std::array<FileSystemFlag, 6> kFileSystemFlags{{
    {"sync", "async", MS_SYNCHRONOUS},
    {"dirsync", "", MS_DIRSYNC},
    {"lazytime", "nolazytime", MS_LAZYTIME},
    {"silent", "loud", MS_SILENT},
    {"iversion", "noiversion", MS_I_VERSION},
    {"mand", "nomand", MS_MANDLOCK},
}};

bool apply_file_system_flag(std::string_view name, unsigned long& flags) {
  for (const auto& [on, off, flag] : kFileSystemFlags) {
    if (name != on && name != off) continue;
    flags = name == on ? flags | flag : flags & ~flag;
    return true;
  }
  return false;
}

bool apply_attribute(std::string_view name, MountAttributes& attributes) {
  const auto* const option = std::ranges::find(kAttributes, name, &AttributeOption::name);
  if (option == kAttributes.end()) return false;
  attributes.set = (attributes.set & ~option->mask) | option->value;
  // `rw` and the like only undo an earlier option: a bind stays as restricted as its source.
  if (option->mask == MOUNT_ATTR__ATIME) attributes.clear |= option->mask;
  return true;
}

bool apply_option(std::string_view name, bool recursive, MountOptions& options) {
  for (const auto& [word, type] : {std::pair{"private", MS_PRIVATE}, std::pair{"slave", MS_SLAVE},
                                   std::pair{"shared", MS_SHARED}, std::pair{"unbindable", MS_UNBINDABLE}}) {
    if (name != word) continue;
    options.propagation = {static_cast<std::uint64_t>(type), recursive};
    return true;
  }
  if (name == "bind") {
    options.with_submounts |= recursive;
  } else if (name == "idmap") {
    options.idmap = true;
    options.idmap_submounts = recursive;
  } else {
    return name == "defaults" || apply_attribute(name, recursive ? options.recursive : options.own);
  }
  return true;
}

}  // namespace

MountOptions parse_mount_options(const std::vector<std::string>& options) {
  MountOptions parsed;
  for (const std::string_view option : options) {
    if (option.empty() || apply_option(option, false, parsed)) continue;
    if (apply_file_system_flag(option, parsed.file_system_flags)) continue;
    if (!option.starts_with('r') || !apply_option(option.substr(1), true, parsed)) parsed.data.emplace_back(option);
  }
  return parsed;
}

std::vector<std::string> file_system_settings(const MountOptions& options) {
  // fsconfig has no word for the other two, which are the file system's own choice.
  const unsigned long flags = options.file_system_flags & ~(MS_SILENT | MS_I_VERSION);
  std::vector<std::string> settings = options.data;
  for (const auto& known : kFileSystemFlags) {
    if ((flags & known.flag) != 0) settings.emplace_back(known.on);
  }
  return settings;
}

}  // namespace wherry
