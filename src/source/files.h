// Finding the file that a container's first argument names.
#pragma once

#include <optional>
#include <string>

#include "oci/spec.h"
#include "sys/root_view.h"
#include "wherry/runtime_context.h"

namespace wherry {

// The container's files as it will see them, while its root is mounted but its volumes are not.
RootView view_of(const Spec& spec);

// Seeks `path` as a shell would in the process's PATH, then in its working directory. It needs no run bit.
std::optional<File> find_file(const RootView& root, const ProcessSpec& process, const std::string& path);

}  // namespace wherry
