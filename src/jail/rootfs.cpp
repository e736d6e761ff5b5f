#include "jail/rootfs.h"

#include <sched.h>

#include <algorithm>
#include <filesystem>

#include "jail/loop_device.h"
#include "jail/mount_tree.h"
#include "jail/user_namespace.h"
#include "sys/fail.h"
#include "sys/files.h"
#include "sys/process.h"
#include "sys/root_view.h"
#include "sys/selinux.h"

namespace wherry {
namespace {

namespace fs = std::filesystem;

// The kernel reads one page of options.
constexpr std::size_t kLongOptions = 3584;
constexpr std::chrono::minutes kHelperTimeout{2};

std::string take_option(std::vector<std::string>& data, std::string_view prefix) {
  const auto found = std::ranges::find_if(data, [&](const std::string& option) { return option.starts_with(prefix); });
  if (found == data.end()) return "";
  std::string value = found->substr(prefix.size());
  data.erase(found);
  return value;
}

std::vector<IdMapping> parse_ranges(std::string_view list) {
  std::vector<IdMapping> ranges;
  for (const auto range : split(list, ',')) {
    const auto parts = split(range, ':');
    const auto number = [&](std::size_t i) {
      const auto value = parts.size() == 3 ? parse_number<std::uint32_t>(parts[i]) : std::nullopt;
      if (!value) fail(Code::InvalidArgument, "{} is not an id mapping", quote(range));
      return *value;
    };
    ranges.push_back({number(0), number(1), number(2)});
  }
  return ranges;
}

std::string common_parent(const std::vector<std::string_view>& paths) {
  std::string parent = fs::path(paths.front()).parent_path();
  const auto is_beneath = [&](std::string_view path) { return path.starts_with(parent + "/"); };
  while (parent != "/" && !parent.empty() && !std::ranges::all_of(paths, is_beneath))
    parent = fs::path(parent).parent_path();
  return parent;
}

std::string idmapped_lowers(const std::string& bundle) { return bundle + "/wherry-lowers"; }

// Makes the lower folders relative to their common parent, and enters that, or an idmapped view of it.
void enter_lowers(std::vector<std::string>& data, int user_namespace, const std::string& bundle) {
  const std::string list = take_option(data, "lowerdir=");
  const auto lowers = split(list, ':');
  if (lowers.empty()) fail(Code::InvalidArgument, "the overlay has no lowerdir");
  const std::string parent = common_parent(lowers);
  std::vector<std::string> relative;
  relative.reserve(lowers.size());
  for (const auto lower : lowers) relative.push_back(fs::path(lower).lexically_relative(parent));
  data.push_back("lowerdir=" + join(relative, ":"));

  Fd folder = open_file(parent, O_PATH | O_DIRECTORY);
  if (user_namespace >= 0) {
    folder = clone_tree(folder.get(), "", true);
    set_idmap(folder.get(), user_namespace, true);
    set_read_only(folder.get(), true);
    set_propagation(folder.get(), {});
    make_dirs(idmapped_lowers(bundle), 0700);
    attach(folder.get(), open_file(idmapped_lowers(bundle), O_PATH).get());
  }
  check(::unshare(CLONE_FS), "separate the thread's working directory");
  check(::fchdir(folder.get()), "enter {}", parent);
}

// The type "fuse3.NAME" stands for the program NAME, which mount.fuse3 starts. It serves the files until the last mount
// of them is gone.
void mount_with_fuse(const pb::Mount& mount, const std::string& bundle, const Cancellation* cancellation) {
  const std::size_t dot = mount.type().find('.');
  const std::string helper_name = "mount." + mount.type().substr(0, dot);
  const auto helper = find_executable(helper_name);
  if (!helper) fail(Code::FailedPrecondition, "{} is not in containerd's PATH", helper_name);

  const Fd root = open_file(bundle + "/rootfs", O_PATH);
  make_path(root.get(), mount.target(), Leaf::Folder);
  const std::string target = bundle + "/rootfs" + RootView(duplicate(root.get())).resolve(mount.target()).path;
  Command command{.args = {*helper, mount.source(), target, "-t", mount.type().substr(dot + 1)},
                  .env = own_environment()};
  for (const auto& option : mount.options()) command.args.insert(command.args.end(), {"-o", option});
  const RunResult result = run(command, after(kHelperTimeout), cancellation);
  if (result.status.number() != 0)
    fail(Code::Unknown, "{} {}: {}", helper_name, result.status.describe(), trim(result.output));
}

// An image of Wasm layers has an empty folder for a root, and a bind takes no label as an overlay does. What is created
// there inherits the folder's.
void label_empty_root(int folder, std::string label) {
  std::erase(label, '"');
  if (!label.empty() && list_dir(folder).empty()) set_selinux_label(folder, label);
}

void mount_one(const pb::Mount& mount, const std::string& bundle, const Cancellation* cancellation) {
  if (mount.type().starts_with("fuse.") || mount.type().starts_with("fuse3."))
    return mount_with_fuse(mount, bundle, cancellation);

  MountOptions options = parse_mount_options({mount.options().begin(), mount.options().end()});
  const IdMappings mappings{parse_ranges(take_option(options.data, "uidmap=")),
                            parse_ranges(take_option(options.data, "gidmap="))};
  const Fd user_namespace = mappings.uids.empty() ? Fd() : make_user_namespace(mappings);
  const auto open_target = [&] {
    return make_path(open_file(bundle + "/rootfs", O_PATH).get(), mount.target(), Leaf::Folder);
  };

  if (mount.type() == "bind" || options.with_submounts || std::ranges::count(mount.options(), "bind") > 0) {
    const Fd tree = clone_tree(AT_FDCWD, mount.source(), options.with_submounts);
    // containerd has already given a root with no layers to the container's user, and mapping it would take it away.
    if (user_namespace && stat_of(tree.get()).st_uid != host_id(mappings.uids, 0)) {
      set_idmap(tree.get(), user_namespace.get(), false);
    }
    label_empty_root(tree.get(), take_option(options.data, "context="));
    set_attributes(tree.get(), options.own, false);
    return attach(tree.get(), open_target().get());
  }

  if (user_namespace && mount.type() != "overlay")
    fail(Code::InvalidArgument, "only overlay and bind roots can be idmapped");
  const bool from_lowers =
      mount.type() == "overlay" && (user_namespace || join(options.data, ",").size() > kLongOptions);
  if (from_lowers) enter_lowers(options.data, user_namespace.get(), bundle);
  const bool read_only = (options.own.set & MOUNT_ATTR_RDONLY) != 0;
  std::optional<LoopDevice> loop;
  if (std::erase(options.data, "loop") > 0) {
    loop = attach_loop_device(mount.source(),
                              {.read_only = read_only, .direct_io = std::erase(options.data, "direct-io") > 0});
  }
  const std::string& source = loop ? loop->path : mount.source();
  const std::string data = join(options.data, ",");
  if (data.size() >= static_cast<std::size_t>(::getpagesize())) {
    fail(Code::ResourceExhausted, "the image has more layers than the kernel can take in one mount");
  }
  // The descriptor-based calls take no value longer than 256 bytes, which a list of layers is.
  const unsigned long flags = options.file_system_flags | (read_only ? MS_RDONLY : 0);
  check(::mount(source.c_str(), fd_path(open_target().get()).c_str(), mount.type().c_str(), flags, data.c_str()),
        "mount");
  set_attributes(open_target().get(), options.own, false);
  if (from_lowers) {
    check(::chdir("/"), "leave the layers' folder");
    detach_all(idmapped_lowers(bundle));
  }
}

}  // namespace

void mount_rootfs(const pb::CreateRequest& request, const Cancellation* cancellation) {
  if (!request.rootfs().empty()) make_dirs(request.bundle() + "/rootfs", 0711);
  for (const auto& mount : request.rootfs()) {
    try {
      mount_one(mount, request.bundle(), cancellation);
    } catch (const Error& error) {
      fail(error.code(), "the container's root, of type {}: {}", mount.type(), error.what());
    }
  }
}

void unmount_rootfs(const std::string& bundle) {
  // Left mounted, the layers would be deleted along with the bundle.
  detach_all(idmapped_lowers(bundle));
  detach_all(bundle + "/rootfs");
}

}  // namespace wherry
