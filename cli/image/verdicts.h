// Asking a shim whether it would start a guest. The tool has no opinion of its own.
#pragma once

#include <optional>
#include <string>

#include "node/shims.h"
#include "source/candidate.h"

namespace wherry::cli {

struct Verdict {
  std::optional<bool> runs;  // Unset if the shim cannot tell.
  std::string reason;        // Or for a guest that runs, a remark.
};

enum class Depth : std::uint8_t {
  Names,   // Quick, and only a refusal is certain.
  Engine,  // The engine validates, loads and links the guest, which may take a compile.
};

// `options` are TOML, to which the shim adds its file.
Verdict ask_verdict(const Shim& shim, const Candidate& guest, const std::string& options, Depth depth);

}  // namespace wherry::cli
