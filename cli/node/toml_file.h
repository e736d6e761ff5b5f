// A TOML file that is read by its meaning and edited as text, so that its comments and its form stay. An edit is
// accepted only if the new text parses to exactly the old values plus the new one.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace wherry::cli {

using KeyPath = std::vector<std::string>;

KeyPath operator/(KeyPath path, const std::string& key);

// As TOML writes them.
std::string key_text(const KeyPath& path);
std::string string_text(const std::string& value);
std::string array_text(const std::vector<std::string>& values);

class TomlFile {
 public:
  // `path` is for messages; nothing is read or written.
  TomlFile(std::string path, std::string document);

  const std::string& path() const { return path_; }
  const std::string& document() const { return document_; }

  // A value of another type is an error that names its line.
  bool has(const KeyPath& path) const;
  std::optional<std::int64_t> integer_at(const KeyPath& path) const;
  std::optional<std::string> string_at(const KeyPath& path) const;
  std::vector<std::string> strings_at(const KeyPath& path) const;
  std::vector<std::string> keys_at(const KeyPath& path) const;

  // Each value that is not a table, as TOML.
  std::map<KeyPath, std::string> values() const;

  // An existing key and its value, as `key = value` and a line end.
  std::string entry_at(const KeyPath& path) const;

  // `value` is TOML. The key must be new.
  void add(const KeyPath& table, const std::string& key, const std::string& value);
  void add_to_array(const KeyPath& path, const std::string& element);

 private:
  struct Tree;
  void adopt(const std::vector<std::string>& candidates, const Tree& expected, const std::string& change);

  std::string path_;
  std::string document_;
  std::shared_ptr<const Tree> tree_;
};

}  // namespace wherry::cli
