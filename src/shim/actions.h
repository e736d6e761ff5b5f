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

// Prints the engine's declarations as JSON, for the tool and for the kit of tests.
int describe_action(const Engine& engine);

// Fails if the options would have every Wasm container refused.
int check_options_action(const Engine& engine, const CommandLine& line);

// Prints Engine::diagnose's findings as JSON. An engine's runner does it in the role below, with the options on stdin.
int diagnose_action(Engine& engine, const CommandLine& line);
int diagnosis_main(Engine& engine);

// Runs one guest for `wherry run`, and exits as it does.
int run_action(const Engine& engine, const CommandLine& line);

// Prints whether a container of the guest in -guest would start. `check-names` stops short of the engine, for speed.
int check_action(const Engine& engine, const CommandLine& line);

// Fill the cache ahead of time, from files or from an image in containerd.
int warm_action(const Engine& engine, const CommandLine& line);

}  // namespace wherry
