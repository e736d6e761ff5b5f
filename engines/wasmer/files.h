// Corrections to how Wasmer's WASI opens files. Each returns the function to import in the place of Wasmer's.
#pragma once

#include "api.h"

namespace wherry::wasmer {

// Wasmer opens every file for writing too, which fails on a read-only volume and copies the file out of an image's
// layer. It also reports most failures as EPERM or EIO.
wasm_func_t* corrected_path_open(wasm_store_t* store, wasm_func_t* path_open);

// For a guest without preopens, to which Wasmer would offer an empty root.
wasm_func_t* empty_prestat_get(wasm_store_t* store, const wasm_func_t* prestat_get);

}  // namespace wherry::wasmer
