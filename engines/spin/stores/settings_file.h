// A small file of settings in the container.
#pragma once

#include <optional>
#include <string>

namespace wherry::spin {

// Nothing if it is missing. Throws if it cannot be read, is no regular file or holds more than 1 MiB.
std::optional<std::string> read_settings_file(const std::string& path);

}  // namespace wherry::spin
