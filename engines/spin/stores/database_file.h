// The file of a key-value store or a database, in the container.
#pragma once

#include <optional>
#include <string>

struct sqlite3;

namespace wherry::spin {

struct DatabaseFile {
  std::optional<std::string> path{};  // Absolute. Unset is in memory.
  bool is_default = false;            // Nobody chose it, so memory will do if it cannot be made.

  // Makes the file and its folders if they are missing. Returns its path, or nothing if it is to be in memory.
  std::optional<std::string> make() const;
};

// Turns on the database's write-ahead log where that is safe and possible, and tells whether it has one.
bool try_log(sqlite3* connection, const std::string& path);

}  // namespace wherry::spin
