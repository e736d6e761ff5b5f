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

// A process cannot itself enter a PID namespace or a new time namespace: only its children do.
bool container_must_fork(const Spec& spec);
bool exec_must_fork(const Spec& spec);

// `root` is opened again if a new mount namespace replaces the one that it is in.
void enter_namespaces(const Spec& spec, int user_namespace, Fd& root);

// An exec joins a running container in two steps, and forks between them. After the second, the container's root is
// this process's.
void join_pid_namespace(int container_pidfd);
void join_other_namespaces(const Spec& spec, int container_pidfd);

// Returns in the child. The parent calls `report` with the child's id, and exits.
void continue_in_child(const std::function<void(pid_t)>& report);

}  // namespace wherry
