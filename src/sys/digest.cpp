#include "wherry/digest.h"

#include "sys/sha256.h"
#include "sys/text.h"

namespace wherry {

std::string digest_of(Bytes content) { return "sha256:" + sha256(as_chars(content)); }

}  // namespace wherry
