// The encoding of a locked app's inline files: the standard alphabet, without padding.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace wherry::spin {

std::string to_base64(std::string_view bytes);

// Also takes padding. Unset for anything else.
std::optional<std::string> from_base64(std::string text);

}  // namespace wherry::spin
