// What a jail runs, and how that crosses from the shim to it.
#pragma once

#include <optional>

#include "wherry/runtime_context.h"

namespace wherry {

struct Program {
  Source source;
  std::optional<Blob> compiled;
};

void send_program(int channel, const Program& program);

// Unset when the shim has gone.
std::optional<Program> receive_program(int channel);

}  // namespace wherry
