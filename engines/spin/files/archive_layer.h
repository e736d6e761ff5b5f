// An archive layer is unpacked once for each node, by the confined compiler, into one file of the cache: the contents
// end to end, then a table of their digests and places, then the number of its rows.
#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "wherry/engine.h"

namespace wherry::spin {

// Part of the cache's key.
inline constexpr const char* kUnpackedFormat = "unpacked 1";

inline constexpr std::size_t kMaxArchiveEntries = 200'000;

// The most that a layer of this size may unpack to. The cache takes nothing larger.
std::uint64_t unpacked_limit(std::uint64_t layer_size);

// The job's only input is the layer.
void unpack_archive(const CompileJob& job);

// By digest. The compiler is not trusted, so a table that makes no sense throws Code::DataLoss.
std::map<std::string, Bytes> unpacked_files(Bytes unpacked);

}  // namespace wherry::spin
