#pragma once

#include <string>

#include "wherry/blob.h"

namespace wherry {

// As an image names content: `sha256:` and 64 hexadecimal digits.
std::string digest_of(Bytes content);

}  // namespace wherry
