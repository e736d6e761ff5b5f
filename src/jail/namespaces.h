// The namespaces other than the mount namespace, and the settings that belong to them.
#pragma once

#include <functional>

#include "oci/spec.h"
#include "sys/fd.h"

namespace wherry {

// Refuses unknown namespaces, and a hostname or sysctl that would change the host's.
void check_namespaces(const Spec& spec);

// Whether the jail can simply be started in a new PID namespace, instead of forking into one later.
bool can_start_in_pid_namespace(const Spec& spec);

// Entering a PID or time namespace takes a fork. The parent then calls this with the child's id, and exits.
using ForkReporter = std::function<void(pid_t)>;

// `root` is opened again if a new mount namespace replaces the one that it is in.
void enter_namespaces(const Spec& spec, int user_namespace, Fd& root, const ForkReporter& report);

// Enters all of a running container's namespaces. Its root becomes this process's.
void join_container(const Spec& spec, int container_pidfd, const ForkReporter& report);

}  // namespace wherry
