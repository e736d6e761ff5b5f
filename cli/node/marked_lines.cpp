#include "node/marked_lines.h"

#include <algorithm>
#include <span>

#include "sys/text.h"

namespace wherry::cli {
namespace {

std::string_view line_end_of(std::string_view document) {
  return document.find("\r\n") == std::string_view::npos ? "\n" : "\r\n";
}

// Each keeps its line end.
std::vector<std::string_view> lines_of(std::string_view document) {
  std::vector<std::string_view> lines;
  while (!document.empty()) {
    lines.push_back(document.substr(0, std::min(document.find('\n'), document.size() - 1) + 1));
    document.remove_prefix(lines.back().size());
  }
  return lines;
}

bool is_marked(std::string_view line) { return trim(line).ends_with(kMark); }

// Whether the operator has a key before the next table, or the next action of a template.
bool begins_with_own_key(std::span<const std::string_view> lines) {
  for (const std::string_view line : lines) {
    const std::string_view content = trim(line);
    if (content.starts_with('[') || content.starts_with("{{")) return false;
    if (!content.empty() && !content.starts_with('#') && !is_marked(line)) return true;
  }
  return false;
}

}  // namespace

std::size_t text_start(std::string_view document) {
  constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";
  return document.starts_with(byte_order_mark) ? byte_order_mark.size() : 0;
}

std::string insert_marked_lines(std::string document, std::size_t offset, const std::vector<std::string>& lines) {
  const std::string_view line_end = line_end_of(document);
  // A last line without an end stays without one, so that removal gives back the same bytes.
  const bool open_line = offset > text_start(document) && document[offset - 1] != '\n';
  std::string added;
  for (const auto& line : lines)
    added += text("{}{}  {}{}", open_line ? line_end : "", line, kMark, open_line ? "" : line_end);
  return document.insert(offset, added);
}

std::string insert_marked_element(std::string document, std::size_t offset, const std::string& element) {
  return document.insert(offset, text("{},  {}{}", element, kMark, line_end_of(document)));
}

std::string remove_marked(std::string_view document) {
  std::string kept(document.substr(0, text_start(document)));
  const std::vector<std::string_view> lines = lines_of(document.substr(kept.size()));
  for (auto line = lines.begin(); line != lines.end(); ++line) {
    const std::string_view content = trim(line->substr(0, line->rfind(kMark)));
    if (!is_marked(*line) || (content.starts_with('[') && begins_with_own_key({line + 1, lines.end()}))) {
      kept += *line;
    } else if (content.ends_with("\",")) {
      kept += line->substr(0, line->rfind('"', line->rfind("\",") - 1));
    } else if (!line->ends_with('\n') && kept.ends_with('\n')) {
      kept.resize(kept.size() - (kept.ends_with("\r\n") ? 2 : 1));
    }
  }
  return kept;
}

}  // namespace wherry::cli
