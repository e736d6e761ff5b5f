// The namespaces other than the mount namespace, and the settings that belong to them.
#pragma once

#include <functional>

#include "oci/spec.h"
#include "wherry/fd.h"

namespace wherry {

// Refuses unknown namespaces, and a hostname or sysctl that would change the host's.
void check_namespaces(const Spec& spec);

// Whether the jail can simply be started in a new PID namespace, instead of forking into one later.
bool can_start_in_pid_namespace(const Spec& spec);

// Both return whether a PID or time namespace is still to be entered, which takes a fork.

// `root` is opened again if a new mount namespace replaces the one that it is in.
bool enter_namespaces(const Spec& spec, int user_namespace, Fd& root);

// Enters all of a running container's namespaces. Its root becomes this process's.
bool join_container(const Spec& spec, int container_pidfd);

// Returns in the child. The parent calls `report` with the child's id, and exits.
void continue_in_child(const std::function<void(pid_t)>& report);

}  // namespace wherry
