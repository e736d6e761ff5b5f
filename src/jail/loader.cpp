#include "jail/loader.h"

#include <fcntl.h>
#include <malloc.h>

#include "guest/verdict.h"
#include "jail/mount_tree.h"
#include "sys/blob_folder.h"
#include "sys/fail.h"

namespace wherry {

bool needs_descriptor_folder(const Needs& needs) { return needs.blob_paths || needs.relative_blob_paths; }

Fd clone_descriptor_folder() { return clone_tree(AT_FDCWD, "/proc/self/fd", false); }

Loader::Loader(const Needs& needs, int descriptor_folder, const Privileges& privileges) {
  if (needs.relative_blob_paths) working_folder_ = descriptor_folder;
  if (!needs.blob_paths) return;
  // The thread's own arena would stay in memory. The C library never lifts this cap, so plugins, which may have many
  // threads and will then reuse that arena, are spared it.
  if (!needs.cpu_info) ::mallopt(M_ARENA_MAX, 1);
  thread_.emplace(descriptor_folder, privileges, "load the guest");
}

void Loader::load(Engine& engine, const RuntimeContext& context) {
  if (thread_) {
    set_blob_folder("/");
    thread_->give([&] { engine.load(context); }).get();
  } else if (working_folder_ >= 0) {
    set_blob_folder("./");
    check(::fchdir(working_folder_), "enter the folder of descriptors");
    engine.load(context);
    // A container may start in a folder that only root could enter. No relative path would resolve there anyway.
    if (::chdir(context.cwd().c_str()) != 0) check(::chdir("/"), "return to the container's root");
  } else {
    engine.load(context);
  }
  link_guest(engine, context);
}

}  // namespace wherry
