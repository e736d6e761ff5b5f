// A file's type, status and times as WASI writes them.
#pragma once

#include <sys/stat.h>

#include <array>

#include "guest/wasi/call.h"

namespace wherry::wasi {

inline constexpr std::uint8_t kUnknownType = 0;
inline constexpr std::uint8_t kCharacterDevice = 2;
inline constexpr std::uint8_t kDatagramSocket = 5;

std::uint8_t type_of(mode_t mode);

// Of what `fd` refers to. It may be an O_PATH descriptor.
Errno write_status(Call& call, int fd, u32 at);

// For utimensat(2).
std::array<timespec, 2> times_of(u64 accessed, u64 modified, u32 flags);

}  // namespace wherry::wasi
