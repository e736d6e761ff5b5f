#include "advisories.h"

#include <dlfcn.h>
#include <wasmedge/wasmedge.h>

#include <array>
#include <compare>
#include <cstdint>
#include <string_view>

namespace wherry::wasmedge {
namespace {

struct Version {
  std::uint32_t major = 0;
  std::uint32_t minor = 0;
  std::uint32_t patch = 0;

  auto operator<=>(const Version&) const = default;
};

constexpr Version kUnreleased{UINT32_MAX};

struct Fix {
  Version since = kUnreleased;     // Every version from this one on has it.
  Version backport = kUnreleased;  // So has this one, and the later ones of its series.
  bool patched = false;            // Whether patches/ has it.
  std::string_view lack;
};

// Upstream's commits are e1ffd9c8d and 845df599e. The second is newer than 0.17.1, so only 0.18 is sure to have it.
constexpr Fix kGc{
    .since = {0, 17, 1},
    .backport = {0, 16, 4},
    .lack = "The GC proposal is off, because this WasmEdge lets a guest call a struct as if it were a function."};
constexpr Fix kExceptions{
    .since = {0, 18, 0},
    .lack = "The exceptions proposal is off, because this WasmEdge lets try_table write outside the guest's stack."};

constexpr std::array kFixes = {
    kGc,
    kExceptions,
    Fix{.since = {0, 15, 1},
        .patched = true,
        .lack = "This WasmEdge lets a guest make a plugin go past the end of its memory (CVE-2025-69261)."},
    Fix{.since = {0, 16, 3},
        .patched = true,
        .lack = "This WasmEdge lets a guest call a function with the wrong arguments through a typed table."},
    Fix{.since = {0, 18, 0},
        .patched = true,
        .lack = "This WasmEdge's interpreter goes outside its stack after a tail call to an imported function."},
    Fix{.since = {0, 15, 0},
        .patched = true,
        .lack = "This WasmEdge's validator can crash on the GC proposal's types, even while that is off."},
    Fix{.patched = true,
        .lack = "This WasmEdge's interpreter has no call-depth limit, so endless recursion uses up the container's "
                "memory instead of trapping."},
    Fix{.patched = true,
        .lack = "This WasmEdge compiles without stack probes, so a huge frame can step over the end of the stack."},
    Fix{.patched = true, .lack = "This WasmEdge does not check that a guest's tables and memories could be allocated."},
};

bool is_patched() { return ::dlsym(RTLD_DEFAULT, "WasmEdge_WherrySetStackLimit") != nullptr; }

bool has(const Fix& fix) {
  const Version loaded{WasmEdge_VersionGetMajor(), WasmEdge_VersionGetMinor(), WasmEdge_VersionGetPatch()};
  const bool backported =
      loaded >= fix.backport && loaded.major == fix.backport.major && loaded.minor == fix.backport.minor;
  return loaded >= fix.since || backported || (fix.patched && is_patched());
}

}  // namespace

bool has_safe_gc() { return has(kGc); }

bool has_safe_exceptions() { return has(kExceptions); }

std::vector<std::string> missing_fixes() {
  std::vector<std::string> sentences;
  for (const Fix& fix : kFixes) {
    if (!has(fix)) sentences.emplace_back(fix.lack);
  }
  return sentences;
}

}  // namespace wherry::wasmedge
