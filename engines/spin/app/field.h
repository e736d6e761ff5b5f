// Typed reading of a JSON or TOML document. Each mistake is reported with its place, and never with a value.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "wherry/documents.h"
#include "wherry/error.h"

namespace wherry::spin {

using Json = nlohmann::json;

class Field;

// It must outlive its fields.
class Document {
 public:
  // `name` is for messages.
  Document(Json value, std::string name) : name_(std::move(name)), value_(std::move(value)) {}
  Document(const Document&) = delete;
  Document& operator=(const Document&) = delete;

  static Document of_toml(std::string_view text, std::string name) { return {std::move(name), text, Toml()}; }

  Field root() const;

 private:
  friend class Field;
  struct Toml {};
  Document(std::string name, std::string_view text, Toml);

  std::string name_;
  SourceLines lines_;
  Json value_;
};

// A place in a document, which may be empty. An empty one reads as an empty table or list, and null counts as empty.
class Field {
 public:
  explicit operator bool() const { return !value_->is_null(); }
  const Json& json() const { return *value_; }

  // Its own, in the table that holds it.
  const std::string& key() const { return key_; }

  Field operator[](std::string_view key) const;
  Field required() const;

  // A table's members in the order of their lines, and a list's items.
  std::vector<Field> entries() const;
  std::vector<Field> items() const;

  // Refuses a table with any other key.
  void allow_only(std::initializer_list<std::string_view> keys) const;

  const std::string& text() const;
  std::optional<std::string> optional_text() const;
  std::vector<std::string> texts() const;
  std::map<std::string, std::string> text_table() const;
  bool flag() const;  // False if empty.
  std::int64_t integer(std::int64_t least, std::int64_t most) const;

  // `predicate` continues a sentence whose subject is this place, such as "must be a string".
  [[noreturn]] void refuse(const std::string& predicate, Code code = Code::InvalidArgument) const;

 private:
  friend class Document;
  Field(const Document& document, const Json& value) : document_(&document), value_(&value) {}
  Field child(const Json& value, const std::string& step) const;
  void expect(bool is_right, const char* kind) const;

  const Document* document_;
  const Json* value_;
  std::string path_;
  std::string key_;
  std::size_t line_ = 0;  // For an empty place, that of its table. Zero if unknown.
};

}  // namespace wherry::spin
