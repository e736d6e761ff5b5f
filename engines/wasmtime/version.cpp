#include "version.h"

namespace wherry {

const char* wasmtime_version() { return WHERRY_WASMTIME_VERSION; }

}  // namespace wherry
