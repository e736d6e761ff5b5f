// The node's log, which containerd copies into its own. Writing never blocks. Never log a container's arguments or
// environment values.
#pragma once

#include <cstdint>
#include <string_view>

namespace wherry {

enum class LogLevel : std::uint8_t { Debug, Info, Warn, Error };

void log(LogLevel level, std::string_view message);

}  // namespace wherry
