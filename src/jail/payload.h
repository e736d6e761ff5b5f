// What a jail runs, and how that crosses from the shim to it.
#pragma once

#include <map>
#include <string>

#include "jail/channel.h"
#include "wherry/runtime_context.h"

namespace wherry {

struct Payload {
  Source source;
  std::map<std::string, Blob> code{};  // By the name of its CompileUnit.
};

void send_payload(const JailChannel& jail, const Payload& payload);
Payload receive_payload(const JailChannel& shim);

}  // namespace wherry
