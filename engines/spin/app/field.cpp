#include "field.h"

#include <algorithm>

namespace wherry::spin {
namespace {

// Every field below a key holds it in its path.
constexpr std::size_t kMostShownOfKey = 64;

std::string shown_key(std::string_view key) {
  const auto is_bare = [](unsigned char c) { return std::isalnum(c) != 0 || c == '-' || c == '_'; };
  const std::string start(key.substr(0, kMostShownOfKey));
  const std::string shown = !start.empty() && std::ranges::all_of(start, is_bare) ? start : quote(start);
  return key.size() > start.size() ? shown + "..." : shown;
}

}  // namespace

Document::Document(std::string name, std::string_view text, Toml)
    : name_(std::move(name)), value_(parse_toml(text, name_, &lines_)) {}

Field Document::root() const { return {*this, value_}; }

Field Field::child(const Json& value, const std::string& step) const {
  Field field(*document_, value);
  field.path_ = path_ + step;
  const auto line = document_->lines_.find(&value);
  field.line_ = line == document_->lines_.end() ? line_ : line->second;
  return field;
}

Field Field::operator[](std::string_view key) const {
  static const Json nothing;
  if (*this) expect(value_->is_object(), "a table");
  const auto found = value_->find(key);
  Field field = child(found == value_->end() ? nothing : *found, (path_.empty() ? "" : ".") + shown_key(key));
  field.key_ = key;
  return field;
}

Field Field::required() const {
  if (!*this) refuse("is missing");
  return *this;
}

std::vector<Field> Field::entries() const {
  if (!*this) return {};
  expect(value_->is_object(), "a table");
  std::vector<Field> fields;
  for (const auto& [key, value] : value_->get_ref<const Json::object_t&>()) fields.push_back((*this)[key]);
  std::ranges::stable_sort(fields, {}, &Field::line_);
  return fields;
}

std::vector<Field> Field::items() const {
  if (!*this) return {};
  expect(value_->is_array(), "a list");
  std::vector<Field> fields;
  for (const Json& item : *value_) fields.push_back(child(item, "[" + std::to_string(fields.size()) + "]"));
  return fields;
}

void Field::allow_only(std::initializer_list<std::string_view> keys) const {
  for (const Field& entry : entries()) {
    if (std::ranges::count(keys, entry.key_) > 0) continue;
    std::string known;
    for (const std::string_view key : keys) known.append(known.empty() ? "" : ", ").append(key);
    entry.refuse("is unknown; the keys there are " + known);
  }
}

const std::string& Field::text() const {
  expect(value_->is_string(), "a string");
  return value_->get_ref<const std::string&>();
}

std::optional<std::string> Field::optional_text() const { return *this ? std::optional(text()) : std::nullopt; }

std::vector<std::string> Field::texts() const {
  std::vector<std::string> all;
  for (const Field& item : items()) all.push_back(item.text());
  return all;
}

std::map<std::string, std::string> Field::text_table() const {
  std::map<std::string, std::string> all;
  for (const Field& entry : entries()) all.emplace(entry.key_, entry.text());
  return all;
}

bool Field::flag() const {
  if (*this) expect(value_->is_boolean(), "true or false");
  return *value_ == true;
}

std::int64_t Field::integer(std::int64_t least, std::int64_t most) const {
  const std::string kind = "a whole number from " + std::to_string(least) + " to " + std::to_string(most);
  expect(value_->is_number_integer() && *value_ >= least && *value_ <= most, kind.c_str());
  return value_->get<std::int64_t>();
}

void Field::expect(bool is_right, const char* kind) const {
  if (!is_right) refuse(*this ? std::string("must be ") + kind : "is missing");
}

void Field::refuse(const std::string& predicate, Code code) const {
  std::string place = document_->name_;
  if (line_ != 0) place += ", line " + std::to_string(line_);
  if (!path_.empty()) place += ": " + path_;
  throw Error(code, place + " " + predicate);
}

}  // namespace wherry::spin
