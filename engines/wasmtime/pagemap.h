// /proc/self/pagemap, by which Wasmtime's pool finds the pages that an instance wrote.
#pragma once

namespace wherry {

// Opens it for good, while /proc is still in view. Tells whether the pool can use it.
bool open_pagemap();

}  // namespace wherry
