// The confinement of a process that works on a guest's bytes outside a jail: the compiler, and an engine's helper. It
// runs as nobody, under a seccomp filter, with no network and no files but a scratch /tmp, and dies with its parent.
#pragma once

#include <sched.h>

#include <cstdint>

namespace wherry {

inline constexpr std::uint64_t kCellNamespaces = CLONE_NEWNS | CLONE_NEWPID | CLONE_NEWNET | CLONE_NEWIPC;

struct Cell {
  std::uint64_t scratch_size = 0;
  bool has_proc = false;    // Only the process's own folder and cpuinfo.
  bool has_random = false;  // /dev/random and /dev/urandom, which a static program's libraries may seed from.
  int pipe_to_parent = -1;
};

// For a process with one thread, which was started in kCellNamespaces.
void enter_cell(const Cell& cell);

// What is left of that for a process that may make no namespaces: the filter, and nobody in place of root.
void enter_open_cell();

// Lowers a resource limit for good.
void lower_limit(int resource, std::uint64_t value);

}  // namespace wherry
