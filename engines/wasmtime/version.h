#pragma once

namespace wherry {

// Of the Wasmtime that is linked in.
const char* wasmtime_version();

}  // namespace wherry
