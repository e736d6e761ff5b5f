// Reads the options table. An annotation `wherry/KEY` overrides the keys marked for it, and only narrows what the node
// allows. Any unknown key or bad value is an error that names it.
#pragma once

#include <map>
#include <string>
#include <string_view>

#include "wherry/options.h"

namespace wherry {

inline constexpr std::string_view kAnnotationPrefix = "wherry/";
inline constexpr std::size_t kMaxOptionsSize = 64 << 10;

Options parse_options(std::string_view toml, const std::map<std::string, std::string>& annotations = {});

// Options with the text that they came from, which is how they travel to another process.
struct Settings {
  Settings(std::string node_toml, const std::map<std::string, std::string>& all_annotations);

  std::string toml;
  std::map<std::string, std::string> annotations;
  Options options;
};

}  // namespace wherry
