#include "jail/container_files.h"

#include <memory>

#include "jail/file_user.h"
#include "jail/mount_tree.h"
#include "jail/mounts.h"
#include "jail/user_namespace.h"
#include "sys/fail.h"
#include "sys/files.h"

namespace wherry {
namespace {

bool has_mappings(const MountSpec& mount) { return !mount.mappings.uids.empty() || !mount.mappings.gids.empty(); }

Fd copy_of_volume(const Spec& spec, const MountSpec& mount, const MountOptions& options) {
  const Fd user_namespace = options.idmap && !has_mappings(mount) ? open_user_namespace(spec) : Fd();
  Fd tree = bind_volume(mount, options, user_namespace.get());
  set_read_only(tree.get(), true);
  return tree;
}

void graft_volume(RootView& view, const Spec& spec, const MountSpec& mount) {
  MountOptions options = parse_mount_options(mount.options);
  const bool looks_as_on_the_host = options.with_submounts && !options.idmap && !has_mappings(mount);
  if (looks_as_on_the_host) return view.graft(mount.destination, mount.source);
  view.graft_detached(mount.destination, [&spec, &mount, options = std::move(options), tree = std::make_shared<Fd>()] {
    if (!*tree) *tree = copy_of_volume(spec, mount, options);
    return tree->get();
  });
}

RootView view_of(const Spec& spec) {
  RootView view(open_file(spec.root_path, O_PATH | O_DIRECTORY));
  for (const auto& mount : spec.mounts) {
    if (mount.is_bind()) {
      graft_volume(view, spec, mount);
    } else {
      view.graft(mount.destination, "");
    }
  }
  for (const auto& path : spec.masked_paths) view.graft(path, "");
  return view;
}

// The container's user has opened the file by now, so the layer's gives it nothing more.
void prefer_image_file(FoundFile& found, const Spec& spec, const RootMounts& mounts) {
  if (auto blob = open_in_image(spec.root_path, mounts, found.real_path, found.file.blob)) {
    found.file.blob = std::move(*blob);
    found.is_detached = found.is_in_image = true;
  }
}

}  // namespace

CommandFile find_command(const Engine& engine, const Spec& spec, const RootMounts& mounts) {
  const FileUser user(spec, spec.process);
  std::optional<CommandFile> command;
  user.isolate([&] { command.emplace(engine, spec.process, [&] { return ContainerFiles{view_of(spec), user}; }); });
  if (command->app) {
    for (FoundFile& wasm : command->app->wasm) prefer_image_file(wasm, spec, mounts);
  } else if (command->found && !command->is_native) {
    prefer_image_file(*command->found, spec, mounts);
  }
  return std::move(*command);
}

void with_files_of_running(const Spec& spec, const ProcessSpec& exec, pid_t pid,
                           const std::function<void(const ContainerFiles&)>& use) {
  const FileUser user(spec, exec);
  user.isolate([&] { use({RootView(open_file(text("/proc/{}/root", pid), O_PATH)), user}); });
}

}  // namespace wherry
