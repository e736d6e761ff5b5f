// Reads the options table. An annotation `wherry/KEY` overrides the keys marked for it, and only narrows what the node
// allows. Any unknown key or bad value is an error that names it.
#pragma once

#include <map>
#include <string>
#include <string_view>

#include "wherry/engine.h"

namespace wherry {

inline constexpr std::string_view kAnnotationPrefix = "wherry/";
inline constexpr std::size_t kMaxOptionsSize = 64 << 10;

using Annotations = std::map<std::string, std::string>;

Options parse_options(const EngineInfo& engine, std::string_view toml, const Annotations& annotations = {});

// For a reader that does not know the engine: it passes over the keys that are not the library's own.
Options parse_library_options(std::string_view toml);

// Refuses options that restrict a guest in a way that the engine would ignore.
void require_enforced(const EngineInfo& engine, const Options& options);

// Options with the text that they came from, which is how they travel to another process.
struct Settings {
  Settings(const EngineInfo& engine, std::string node_toml, const Annotations& all_annotations);

  std::string toml;
  Annotations annotations;
  Options options;
};

}  // namespace wherry
