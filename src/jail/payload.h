// What a jail runs, and how that crosses from the shim to it.
#pragma once

#include <map>
#include <optional>
#include <string>

#include "jail/channel.h"
#include "wherry/runtime_context.h"

namespace wherry {

struct Payload {
  Source source;
  std::map<std::string, Blob> code{};  // By the name of its CompileUnit.

  // For an engine that will read a file that could change: the jail copies it into this, at the container's expense.
  std::optional<Blob> file_copy{};
  std::optional<Blob> later_code{};  // The jail's end of the socket of LaterCode.
};

void send_payload(const JailChannel& jail, const Payload& payload);

// `descriptor_limit` is the one that the process is about to take on.
Payload receive_payload(const JailChannel& shim, std::optional<std::uint64_t> descriptor_limit);

}  // namespace wherry
