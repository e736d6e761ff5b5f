// The image that `spin registry push` makes of a spin.toml, from components that are built already.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "image/writer.h"

namespace wherry::cli {

inline constexpr const char* kSpinEngine = "spin";

// A config label with the digest of the locked app, which has those of all the rest.
inline constexpr const char* kLockedAppLabel = "com.fermyon.spin.lockedAppDigest";

// For a file whose name ends in `.toml`, or a folder that holds a spin.toml and is no OCI layout.
std::optional<std::string> find_spin_manifest(const std::string& path);

// It has no name yet, and the locked app is its last layer. The file `left_out`, the archive being written, is never
// among a component's files.
ImageDraft draft_spin_image(const std::string& manifest, const std::string& left_out = "");

// The manifest and then the files that go into its image, as far as they can be told.
std::vector<std::string> spin_inputs(const std::string& manifest);

}  // namespace wherry::cli
