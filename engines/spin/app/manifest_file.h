// The file spin.toml, and the ways to treat the files that it names.
#pragma once

#include <cstddef>
#include <cstdint>

namespace wherry::spin {

inline constexpr const char* kManifestName = "spin.toml";
inline constexpr std::size_t kMaxManifestSize = std::size_t{1} << 20;

enum class Listing : std::uint8_t {
  Files,     // Looks for what each component's `files` name, in this process's file system.
  ForImage,  // The same, but for one difference that `spin registry push` makes. file_finder.cpp has it.
  Nothing,   // Touches no file, and so leaves every Component::files empty.
};

}  // namespace wherry::spin
