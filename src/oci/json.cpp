#include "oci/json.h"

namespace wherry {
namespace {

// Copying and printing a value recurse, so depth is bounded before anything is built.
void check_depth(std::string_view document, std::string_view name) {
  int depth = 0;
  bool in_string = false;
  for (std::size_t i = 0; i < document.size(); ++i) {
    const char c = document[i];
    if (c == '"') {
      in_string = !in_string;
    } else if (in_string) {
      i += c == '\\' ? 1 : 0;
    } else if (c == ']' || c == '}') {
      --depth;
    } else if ((c == '[' || c == '{') && ++depth > kMaxJsonDepth) {
      fail(Code::InvalidArgument, "{} nests deeper than the limit of {} levels", name, kMaxJsonDepth);
    }
  }
}

}  // namespace

Json parse_json(std::string_view document, std::string_view name) {
  check_depth(document, name);
  try {
    return Json::parse(document);
  } catch (const Json::exception& error) {
    // The parser's own message ends with the text that it read last, which may be a secret.
    const std::string_view message = error.what();
    fail(Code::InvalidArgument, "{} is not valid JSON: {}", name, message.substr(0, message.find("; last read")));
  }
}

const Json& member(const Json& object, const char* key) {
  static const Json missing;
  const auto found = object.find(key);
  return found == object.end() ? missing : *found;
}

}  // namespace wherry
