// A library that few nodes need, loaded when one does, so that the others pay nothing for it.
#pragma once

// LIBRARY_FUNCTION("libz.so.1", crc32) is that function. A static program cannot load a library, so for the shims that
// are packaged, cmake/Portable.cmake compiles each file that uses this once more, to call the function directly.
#ifdef WHERRY_LINKED
#define LIBRARY_FUNCTION(library, name) (&::name)
#else
#define LIBRARY_FUNCTION(library, name) reinterpret_cast<decltype(&::name)>(::wherry::load_function(library, #name))
#endif

namespace wherry {

// The library stays loaded.
void* load_function(const char* library, const char* name);

}  // namespace wherry
