// Corrections to Wasmer's WASI.
//
// It opens every file for writing too, which fails on a read-only volume and copies the file out of the image's layer,
// and it reports most failures as EPERM or EIO. Its descriptor 3 is a virtual root named "/" in which nothing can be
// created, and which Go and many others would take for the real one. It calls every standard stream a terminal.
// It leaves a write to a file to another thread, which an exit would cut short.
#pragma once

#include "api.h"

namespace wherry::wasmer {

struct GuestFiles {
  std::size_t preopens = 0;
  wasm_memory_t* memory = nullptr;  // Set once the guest is instantiated.
};

// What to import in the place of Wasmer's function `name`, which may be that function itself. `guest` must
// outlive it.
wasm_func_t* corrected(wasm_store_t* store, const std::string& name, wasm_func_t* function, const GuestFiles& guest);

}  // namespace wherry::wasmer
