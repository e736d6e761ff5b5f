// The options of runc's shim, which containerd's clients send to any shim in place of the runtime's own.
#pragma once

#include <optional>

#include "bootstrap.pb.h"
#include "rpc/messages.h"

namespace wherry {

// Unset when `options` are of another type.
inline std::optional<pb::RuncOptions> runc_options(const pb::Any& options) {
  if (!options.type_url().ends_with("runc.v1.Options")) return std::nullopt;
  return decode<pb::RuncOptions>(options.value());
}

}  // namespace wherry
