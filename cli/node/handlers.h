// The names by which pods ask for a shim: a RuntimeClass's handler is the name of one of containerd's runtimes.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "node/containerd_config.h"
#include "node/shims.h"

namespace wherry::cli {

// The Spin shim's handler that never runs anything else.
inline constexpr const char* kOwnSpinHandler = "wherry-spin";

// Those that the shim has in common with Spin's own, whose pods an install must not take over.
std::vector<std::string> shared_handlers(const Shim& shim);

// What that runtime runs, if it is one of those and runs a program that is not Wherry's.
std::optional<std::string> rival_in(const ContainerdConfig& config, const Shim& shim, const std::string& runtime);

// Those that an install registers: the engine's name, or for Spin its own and each shared one that is free.
std::vector<std::string> handlers_of(const ContainerdConfig& config, const Shim& shim);

// The type or path that the runtime has in place of the shim's.
std::optional<std::string> other_program(const ContainerdConfig& config, const Shim& shim, const std::string& runtime);

}  // namespace wherry::cli
