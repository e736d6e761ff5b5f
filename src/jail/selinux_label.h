// Running under process.selinuxLabel without an execve. The kernel then closes no descriptor, but judges each use of
// one by the new label. All of this does nothing for a process without a label.
#pragma once

#include <string>

#include "jail/payload.h"
#include "oci/spec.h"

namespace wherry {

// In the shim, which has a label of its own: throws PermissionDenied unless `label` may search the folder, or read the
// file.
void require_label_may_read(const std::string& label, int folder_or_file);

// Before the label is taken. The source stays readable through Blob::bytes, and the code in every way.
void keep_usable_under_label(Payload& payload, const Spec& spec, const ProcessSpec& process);

// The process must have one thread. `proc` is a procfs that shows it, and `current` is its open attr/current there.
void take_selinux_label(const std::string& label, int current, int proc);

// For take_selinux_label, while the process may still open it. Throws on a node without SELinux.
Fd open_selinux_label(int proc);

}  // namespace wherry
