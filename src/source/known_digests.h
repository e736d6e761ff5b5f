// The SHA-256 of files that never change, which the node remembers until it boots again.
#pragma once

#include <string>

#include "wherry/blob.h"

namespace wherry {

// Only for a file from open_in_image. If nothing can be remembered, it is hashed each time.
std::string sha256_of_image_file(const Blob& file);

}  // namespace wherry
