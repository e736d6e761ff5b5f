// What must be undone for a container, written to its bundle before any of it is done. A Delete, a failed Create and
// `delete` after the shim's death all clean up from this, and a later release must be able to read it.
#pragma once

#include <optional>
#include <string>

#include "native/oci_runtime.h"

namespace wherry {

struct Record {
  std::string id;
  std::string cgroups_path;  // Empty when the OCI runtime chooses.
  bool has_poststop_hooks = false;
  std::optional<OciRuntime::Setup> native{};
};

void save_record(const std::string& bundle, const Record& record);
std::optional<Record> load_record(const std::string& bundle);

// Kills what still runs and removes the cgroup and the mounts. Doing it twice is harmless.
void destroy_container(const std::string& bundle);

}  // namespace wherry
