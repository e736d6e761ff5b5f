// What belongs to the process as a whole.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "oci/spec.h"

namespace wherry {

// Raising a limit or lowering the OOM score takes the host's root, so this comes before any user namespace.
void apply_process_limits(const ProcessSpec& process);

// That leaves RLIMIT_NOFILE high, until the guest's own descriptors have arrived.
std::optional<std::uint64_t> descriptor_limit_of(const ProcessSpec& process);
void apply_descriptor_limit(const ProcessSpec& process);

// Once the root has changed, the C library would load name services from the image.
void pin_name_lookup();

// From now on, names come from /etc/hosts alone.
void forbid_dns();

// An open folder of the host would be a way out of the root. `keep` are the jail's own, which it closes itself.
void close_open_folders(int proc, const std::vector<int>& keep);

void take_controlling_terminal();

}  // namespace wherry
