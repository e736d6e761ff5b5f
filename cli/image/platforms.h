// Which platforms containerd takes on this machine, and which it prefers.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "oci/image.h"
#include "oci/json.h"

namespace wherry::cli {

// Of an object with an `os`, an `architecture` and perhaps a `variant`. Lower is better, and unset is no match.
std::optional<int> rank_of(const Json& platform);

struct RankedEntry {
  IndexEntry entry;
  std::optional<int> rank;  // One that names no platform comes last.
};
std::vector<RankedEntry> ranked_entries(std::string_view index);

// Null if none matches.
const IndexEntry* best_entry(const std::vector<RankedEntry>& entries);

// Such as `linux/amd64`.
std::string text_of(const Platform& platform);

}  // namespace wherry::cli
