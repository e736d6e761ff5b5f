// The node's log, which containerd copies into its own. Writing never blocks. Never log a container's arguments or
// environment values. The log is closed before Engine::run, where a container's native code could forge lines in it.
#pragma once

#include <cstdint>
#include <string_view>

namespace wherry {

enum class LogLevel : std::uint8_t { Debug, Info, Warn, Error };

void log(LogLevel level, std::string_view message);

}  // namespace wherry
