#include <algorithm>
#include <functional>
#include <numeric>
#include <sstream>

#include "oci/json.h"
#include "oci/toml.h"
#include "wherry/documents.h"

namespace wherry {
namespace {

// No fewer than the dots in the line's keys, which come before an `=` or in a table's header.
std::size_t dots_in_keys(std::string_view line) {
  const bool may_be_header = line.find('[') < line.find('=');
  return std::ranges::count(may_be_header ? line : line.substr(0, line.rfind('=') + 1), '.');
}

// toml++ recurses for each part of a dotted key, and limits only how many values nest. So the keys that lead to any
// one value are on a limited number of lines, and the worst such lines bound its depth.
void check_dotted_keys(std::string_view document, std::string_view name) {
  constexpr std::size_t most_lines = TOML_MAX_NESTED_VALUES + 2;
  constexpr std::size_t most_dots = 2000;
  std::vector<std::size_t> dots;
  for (const std::string_view line : split(document, '\n')) dots.push_back(dots_in_keys(line));
  std::ranges::sort(dots, std::greater());
  dots.resize(most_lines);
  if (std::accumulate(dots.begin(), dots.end(), std::size_t{0}) > most_dots) {
    fail(Code::InvalidArgument, "{} has more than the limit of {} dots in the keys of {} lines", name, most_dots,
         most_lines);
  }
}

struct Converter {
  std::string_view name;
  SourceLines* lines;

  void convert(const toml::node& from, Json& to, int depth) const {
    if (depth > kMaxJsonDepth) {
      fail(Code::InvalidArgument, "{} nests deeper than the limit of {} levels", name, kMaxJsonDepth);
    }
    if (lines != nullptr && depth > 0) (*lines)[&to] = from.source().begin.line;
    from.visit([&]<typename Node>(const Node& node) {
      if constexpr (toml::is_table<Node>) {
        to = Json::object();
        for (const auto& [key, value] : node) convert(value, to[std::string(key.str())], depth + 1);
      } else if constexpr (toml::is_array<Node>) {
        to = Json::array_t(node.size());
        for (std::size_t i = 0; i < node.size(); ++i) convert(node[i], to[i], depth + 1);
      } else if constexpr (toml::is_date<Node> || toml::is_time<Node> || toml::is_date_time<Node>) {
        std::ostringstream written;
        written << node.get();
        to = written.str();
      } else {
        to = node.get();
      }
    });
  }
};

// The parser's description goes on to quote what it saw, which may be part of a secret.
std::string_view without_excerpt(std::string_view description) {
  for (const std::string_view lead : {", saw '", ": '"}) description = description.substr(0, description.find(lead));
  return description;
}

}  // namespace

Json parse_toml(std::string_view document, std::string_view name, SourceLines* lines) {
  check_dotted_keys(document, name);
  try {
    Json converted;
    Converter{name, lines}.convert(toml::parse(document), converted, 0);
    return converted;
  } catch (const toml::parse_error& error) {
    fail(Code::InvalidArgument, "{} is not valid TOML: line {}, column {}: {}", name, error.source().begin.line,
         error.source().begin.column, printable(without_excerpt(error.description())));
  }
}

}  // namespace wherry
