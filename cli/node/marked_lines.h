// Every line that `wherry install` adds to a file ends with a comment that says so. `wherry uninstall` needs no other
// record, and whatever the operator has written around those lines stays.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

namespace wherry::cli {

inline constexpr std::string_view kMark = "# added by wherry install";

// Where the first line begins: after a byte-order mark, if there is one.
std::size_t text_start(std::string_view document);

// Inserts at the start of a line, or at the end of the document, with the document's own line ends.
std::string insert_marked_lines(std::string document, std::size_t offset, const std::vector<std::string>& lines);

// Inserts a quoted string right after a TOML array's opening bracket.
std::string insert_marked_element(std::string document, std::size_t offset, const std::string& element);

// The inverse of both. A table's header stays if the operator has put keys under it.
std::string remove_marked(std::string_view document);

}  // namespace wherry::cli
