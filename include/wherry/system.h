// What an engine needs of the operating system, beside fd.h and draft.h.
#pragma once

#include <functional>
#include <string>

#include "wherry/engine.h"

namespace wherry {

// The text for errno.
std::string last_error();

// Throws "OPERATION: CAUSE" if a system call's result is negative.
void check_call(long result, const std::string& operation);

// Writes a line to the container's stderr.
void tell_user(const std::string& line);

// Ends the container as a return from Engine::run does, from any depth of calls.
[[noreturn]] void end_guest(const Outcome& outcome);

// Given Needs::private_folder, an empty folder for Engine::load and later. It is in no tree of mounts, so that only
// this descriptor leads to it, and what it holds counts as the container's memory. -1 if the guest has no container.
int private_folder();

enum class Confinement : std::uint8_t {
  Compiler,  // As for Engine::compile. For work on a guest's bytes.
  None,      // For trusted work that only must leave no trace, such as loading a host's library.
};

// Runs `work` in a child process that has none of this one's descriptors, so map a Blob first. Returns the work's text,
// or throws its Error. `operation` starts the message if the child dies. For prepare() and diagnose(), while the
// process has a single thread.
std::string in_helper(const std::string& operation, Confinement confinement, const std::function<std::string()>& work);

}  // namespace wherry
