// Finding the file that a container's first argument names.
#pragma once

#include <optional>
#include <string>

#include "oci/spec.h"
#include "sys/root_view.h"
#include "wherry/runtime_context.h"

namespace wherry {

// A container's files, as one of its processes may reach them.
struct ContainerFiles {
  RootView root;
  Opener open = open_as_caller;
};

struct FoundFile {
  File file;
  std::string real_path;     // Free of links.
  bool is_detached = false;  // It is on a read-only mount that nobody else has.
  bool is_in_image = false;  // It is the file in the image's layer, which never changes.
};

// Seeks `path` as a shell would in the process's PATH, then in its working directory. It needs no run bit, but the
// right to read: PermissionDenied says that only such files were found. The exception is a native program, which the
// OCI runtime may be allowed to execute all the same.
std::optional<FoundFile> find_file(const ContainerFiles& files, const ProcessSpec& process, const std::string& path);

}  // namespace wherry
