// Inside preview 1 an error is Linux's errno, and becomes WASI's only on its way to the guest.
#pragma once

#include <cstdint>

namespace wherry::wasi {

using Errno = int;

// What WasmEdge's name lookup reports. Linux has no errno for these, so they are their own numbers past an offset.
inline constexpr Errno kLookupErrors = 1000;
inline constexpr Errno kLookupAgain = kLookupErrors + 78;
inline constexpr Errno kLookupBadFlag = kLookupErrors + 79;
inline constexpr Errno kLookupFailed = kLookupErrors + 80;
inline constexpr Errno kLookupBadFamily = kLookupErrors + 81;
inline constexpr Errno kLookupNoRoom = kLookupErrors + 82;
inline constexpr Errno kLookupNoName = kLookupErrors + 84;
inline constexpr Errno kLookupBadService = kLookupErrors + 85;
inline constexpr Errno kLookupBadType = kLookupErrors + 86;

// Ends a call early with an error that only a faulty guest meets. Common errors are returned, since throwing is slow.
struct Refusal {
  Errno error;
};

std::uint16_t for_guest(Errno error);

// A system call's result as an error, or as 0.
Errno errno_of(long result);

}  // namespace wherry::wasi
