#include "node/toml_file.h"

#include <algorithm>
#include <sstream>

#include "node/marked_lines.h"
#include "oci/toml.h"
#include "sys/fail.h"

namespace wherry::cli {

struct TomlFile::Tree {
  toml::table root;
};

namespace {

const toml::node* find(const toml::table& root, const KeyPath& path) {
  const toml::node* node = &root;
  for (const auto& key : path) node = node != nullptr && node->is_table() ? node->as_table()->get(key) : nullptr;
  return node;
}

template <typename T>
auto expect(const toml::node* node, const std::string& file, const KeyPath& path, const char* kind) {
  if (node != nullptr && !node->is<T>()) {
    fail(Code::InvalidArgument, "{}:{}: {} must be {}", file, node->source().begin.line, key_text(path), kind);
  }
  return node == nullptr ? nullptr : node->as<T>();
}

// The parser counts lines from 1, and columns from 1 in code points. A line past the last is the document's end.
std::size_t offset_of(std::string_view document, toml::source_position position) {
  std::size_t offset = text_start(document);
  for (auto line = position.line; line > 1; --line) {
    offset = document.find('\n', offset);
    if (offset++ == std::string_view::npos) return document.size();
  }
  const auto continues = [&] { return offset < document.size() && (document[offset] & 0xC0) == 0x80; };
  for (auto column = position.column; column > 1 && offset < document.size(); --column) {
    for (++offset; continues();) ++offset;
  }
  return offset;
}

// After the table's last value, written with the same indentation and dotted prefix as that.
std::optional<std::string> beside_last_value(const std::string& document, const toml::table& table,
                                             const std::string& line) {
  std::optional<std::pair<toml::source_position, toml::source_position>> last;
  for (const auto& [key, value] : table) {
    if (value.is_table() || (last && key.source().begin < last->first)) continue;
    last = {key.source().begin, value.source().end};
  }
  if (!last) return std::nullopt;
  const std::size_t line_start = offset_of(document, {last->first.line, 1});
  const std::string prefix = document.substr(line_start, offset_of(document, last->first) - line_start);
  return insert_marked_lines(document, offset_of(document, {last->second.line + 1, 1}), {prefix + line});
}

void gather_values(const toml::table& table, const KeyPath& path, std::map<KeyPath, std::string>& values) {
  for (const auto& [key, node] : table) {
    const KeyPath inner = path / std::string(key.str());
    if (node.is_table()) {
      gather_values(*node.as_table(), inner, values);
    } else {
      std::ostringstream written;
      written << toml::toml_formatter(node);
      values[inner] = written.str();
    }
  }
}

}  // namespace

KeyPath operator/(KeyPath path, const std::string& key) {
  path.push_back(key);
  return path;
}

std::string key_text(const KeyPath& path) {
  constexpr std::string_view bare = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-";
  std::vector<std::string> keys;
  for (const auto& key : path)
    keys.push_back(key.find_first_not_of(bare) == std::string::npos ? key : string_text(key));
  return join(keys, ".");
}

std::string string_text(const std::string& value) {
  std::ostringstream written;
  written << toml::toml_formatter(toml::value<std::string>(value), toml::format_flags::allow_unicode_strings);
  return written.str();
}

std::string array_text(const std::vector<std::string>& values) {
  std::vector<std::string> elements;
  std::ranges::transform(values, std::back_inserter(elements), string_text);
  return text("[{}]", join(elements, ", "));
}

TomlFile::TomlFile(std::string path, std::string document) : path_(std::move(path)), document_(std::move(document)) {
  try {
    tree_ = std::make_shared<Tree>(toml::parse(document_));
  } catch (const toml::parse_error& error) {
    fail(Code::InvalidArgument, "{}:{}: this is not TOML in UTF-8: {}", path_, error.source().begin.line,
         error.description());
  }
}

bool TomlFile::has(const KeyPath& path) const { return find(tree_->root, path) != nullptr; }

std::optional<std::int64_t> TomlFile::integer_at(const KeyPath& path) const {
  const auto* value = expect<std::int64_t>(find(tree_->root, path), path_, path, "an integer");
  return value == nullptr ? std::nullopt : std::optional(value->get());
}

std::optional<std::string> TomlFile::string_at(const KeyPath& path) const {
  const auto* value = expect<std::string>(find(tree_->root, path), path_, path, "a string");
  return value == nullptr ? std::nullopt : std::optional(value->get());
}

std::vector<std::string> TomlFile::strings_at(const KeyPath& path) const {
  constexpr const char* kind = "an array of strings";
  std::vector<std::string> strings;
  if (const auto* array = expect<toml::array>(find(tree_->root, path), path_, path, kind)) {
    for (const auto& element : *array) strings.push_back(expect<std::string>(&element, path_, path, kind)->get());
  }
  return strings;
}

std::vector<std::string> TomlFile::keys_at(const KeyPath& path) const {
  std::vector<std::string> keys;
  if (const auto* table = expect<toml::table>(find(tree_->root, path), path_, path, "a table")) {
    for (const auto& entry : *table) keys.emplace_back(entry.first.str());
  }
  return keys;
}

std::map<KeyPath, std::string> TomlFile::values() const {
  std::map<KeyPath, std::string> values;
  gather_values(tree_->root, {}, values);
  return values;
}

std::string TomlFile::entry_at(const KeyPath& path) const {
  toml::table entry;
  if (auto* table = entry.insert(path.back(), *find(tree_->root, path)).first->second.as_table())
    table->is_inline(true);
  std::ostringstream written;
  written << entry << '\n';
  return written.str();
}

void TomlFile::add(const KeyPath& table, const std::string& key, const std::string& value) {
  const std::string line = text("{} = {}", key, value);
  const std::string header = text("[{}]", key_text(table));
  Tree expected = *tree_;
  toml::table* holder = &expected.root;
  for (const auto& name : table) {
    expect<toml::table>(find(tree_->root, {table.data(), &name + 1}), path_, {name}, "a table");
    holder = holder->emplace<toml::table>(name).first->second.as_table();
  }
  holder->insert(key, *TomlFile(path_, line).tree_->root.get(key));

  // A table may be spelled as a header, with dotted keys, or only as the parent of another.
  std::vector<std::string> candidates;
  if (table.empty()) {
    candidates.push_back(insert_marked_lines(document_, text_start(document_), {line}));
  } else if (const toml::node* existing = find(tree_->root, table)) {
    if (auto beside = beside_last_value(document_, *existing->as_table(), line)) candidates.push_back(*beside);
    const std::size_t after_header = offset_of(document_, {existing->source().begin.line + 1, 1});
    candidates.push_back(insert_marked_lines(document_, after_header, {"  " + line}));
  }
  candidates.push_back(insert_marked_lines(document_, document_.size(), {header, "  " + line}));
  adopt(candidates, expected, text("{} to {}", line, header));
}

void TomlFile::add_to_array(const KeyPath& path, const std::string& element) {
  Tree expected = *tree_;
  auto& array = *const_cast<toml::node*>(find(expected.root, path))->as_array();
  array.insert(array.begin(), element);
  const std::size_t bracket = offset_of(document_, find(tree_->root, path)->source().begin);
  adopt({insert_marked_element(document_, bracket + 1, string_text(element))}, expected,
        text("{} to {}", string_text(element), key_text(path)));
}

void TomlFile::adopt(const std::vector<std::string>& candidates, const Tree& expected, const std::string& change) {
  for (const auto& candidate : candidates) {
    try {
      TomlFile edited(path_, candidate);
      if (edited.tree_->root != expected.root) continue;
      *this = std::move(edited);
      return;
    } catch (const Error&) {
      continue;
    }
  }
  fail(
      Code::FailedPrecondition,
      "{}: cannot add {}, because that table or its parent is written inline; give it a [header], or add this yourself",
      path_, change);
}

}  // namespace wherry::cli
