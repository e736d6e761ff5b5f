// Shows each component its own files, read-only at `/`. The kernel lists folders and resolves paths in a skeleton of
// empty files, each of which gives way to the real bytes when it is opened. So a start copies nothing.
#pragma once

#include <sys/types.h>

#include <deque>
#include <unordered_map>

#include "../../wasmtime/component_files.h"
#include "../app/app.h"
#include "file_contents.h"

namespace wherry::spin {

class AppFiles {
 public:
  // The skeleton goes in `folder`, which stays the caller's. If that is -1, no guest will run, and files are only
  // checked. The context must outlive this.
  AppFiles(const RuntimeContext& context, int folder) : contents_(context), folder_(folder) {}

  // Call it once for each component, before any runs. Throws if the image lacks one of its files.
  ComponentFiles& of(const Component& component);

  // Frees what only that needed.
  void finish() { contents_.end_locating(); }

 private:
  // False on failure, with errno set.
  bool add_placeholder(int top, const std::string& path, FileContents::Location location);
  GuestFiles::Opened substitute(GuestFiles::Opened placeholder, bool reads);

  FileContents contents_;
  int folder_;
  std::unordered_map<ino_t, FileContents::Location> locations_;  // By their placeholders.
  std::deque<ComponentFiles> components_;
};

}  // namespace wherry::spin
