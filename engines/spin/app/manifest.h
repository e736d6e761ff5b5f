// spin.toml, in its versions 1 and 2. Errors are those of read_locked_app.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "app.h"
#include "locked_app.h"

namespace wherry::spin {

inline constexpr const char* kManifestName = "spin.toml";
inline constexpr std::size_t kMaxManifestSize = std::size_t{1} << 20;

// The Wasm files of the components that have an HTTP trigger, each once, and spelt as read_manifest's sources are.
// `folder` is the absolute path of the one that holds the manifest. This touches no file, and any text is safe to give
// it.
std::vector<std::string> component_paths(std::string_view toml, const std::string& folder = "/");

enum class Listing : std::uint8_t {
  Files,     // Looks for what each component's `files` name, in this process's file system.
  ForImage,  // The same, but for one difference that `spin registry push` makes. file_finder.cpp has it.
  Nothing,   // Touches no file, and so leaves every Component::files empty.
};

// All content is ByPath.
App read_manifest(std::string_view toml, const std::string& folder, Listing listing, const Retained& retained = {});

}  // namespace wherry::spin
