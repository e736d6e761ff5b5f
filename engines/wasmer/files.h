// Corrections to Wasmer's WASI.
//
// It opens every file for writing too, which fails on a read-only volume and copies the file out of the image's layer,
// and it reports most failures as EPERM or EIO. Its descriptor 3 is a virtual root named "/" in which nothing can be
// created, and which Go and many others would take for the real one.
#pragma once

#include "api.h"

namespace wherry::wasmer {

// What to import in the place of Wasmer's function `name`, which may be that function itself.
wasm_func_t* corrected(wasm_store_t* store, const std::string& name, wasm_func_t* function, std::size_t preopens);

}  // namespace wherry::wasmer
