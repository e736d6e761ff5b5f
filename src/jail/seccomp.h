// The spec's seccomp profile. Compiling one takes longer than the rest of a start, so each is compiled once per node.
#pragma once

#include <string>

namespace wherry {

// From the profile's JSON to what load_seccomp takes: the flags, then a BPF program.
std::string compile_seccomp(const std::string& profile);
std::string cached_seccomp(const std::string& profile);

// For the calling thread. Safe in a signal handler; returns what the system call does.
long load_seccomp(const std::string& compiled) noexcept;

}  // namespace wherry
