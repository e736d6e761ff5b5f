// Usage: advisories MAJOR MINOR PATCH. Prints what engines/wasmedge/advisories.cpp says of a library of that version.
#include <cstdint>
#include <iostream>
#include <string>

#include "../../../../engines/wasmedge/advisories.h"

namespace {
char** version = nullptr;
}

extern "C" std::uint32_t WasmEdge_VersionGetMajor() { return std::stoul(version[0]); }
extern "C" std::uint32_t WasmEdge_VersionGetMinor() { return std::stoul(version[1]); }
extern "C" std::uint32_t WasmEdge_VersionGetPatch() { return std::stoul(version[2]); }

int main(int /*argc*/, char** argv) {
  using namespace wherry::wasmedge;
  version = argv + 1;
  std::cout << "gc=" << has_safe_gc() << " exceptions=" << has_safe_exceptions() << '\n';
  for (const std::string& sentence : missing_fixes()) std::cout << sentence << '\n';
}
