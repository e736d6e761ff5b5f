// What the shim's executable can be asked to do. Each returns the process's exit code.
#pragma once

#include "shim/command_line.h"
#include "wherry/engine.h"

namespace wherry {

// Makes sure that the pod has a shim, and prints nothing but its address.
int start_action(const Engine& engine, const CommandLine& line);

// Cleans up after a shim that died. containerd also runs it after each ordinary Delete, when it finds nothing to do.
int delete_action(const CommandLine& line);

int version_action(const Engine& engine);
int info_action(const Engine& engine);

// Fill the cache ahead of time, from files or from an image in containerd.
int warm_action(const Engine& engine, const CommandLine& line);

}  // namespace wherry
