// What a jail runs, and how that crosses from the shim to it.
#pragma once

#include <optional>

#include "rpc/roles.h"
#include "wherry/runtime_context.h"

namespace wherry {

struct Program {
  Source source;
  std::optional<Blob> compiled;
};

pb::ProgramRef pass_program(RoleLaunch& launch, const Program& program);
Program take_program(const pb::ProgramRef& reference);

}  // namespace wherry
