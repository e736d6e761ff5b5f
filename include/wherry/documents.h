// Reading JSON and TOML that came from an image or a pod. No text can overflow the stack, and no error repeats a value.
// `name` says what the document is, for messages. A shim that includes this needs nlohmann's JSON headers.
#pragma once

#include <cstddef>
#include <nlohmann/json.hpp>
#include <string>
#include <string_view>
#include <unordered_map>

namespace wherry {

nlohmann::json parse_json(std::string_view document, std::string_view name);

// Where each value but the outermost begins. It holds while the parsed document is moved, and not for a copy.
using SourceLines = std::unordered_map<const nlohmann::json*, std::size_t>;

// Tables become objects, and dates and times become strings.
nlohmann::json parse_toml(std::string_view document, std::string_view name, SourceLines* lines = nullptr);

// In double quotes with control characters escaped, for a document's text in a message.
std::string quote(std::string_view raw);

}  // namespace wherry
