// How a key-value store lies in an SQLite database.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "sqlite.h"

namespace wherry {

struct StoreFormat {
  // Makes an empty database a store, and throws for one that cannot be used. It is repeated if it meets a lock.
  std::function<void(Sqlite&)> set_up;

  // A value's length is known without reading it, so one that is longer than wanted stays where it is.
  const char* read;   // For a length and a key: the value's length, and the value unless it is longer.
  const char* list;   // For a row's id: the ids and keys after it, in the order of the ids.
  const char* write;  // For a key and a value. It keeps the row's id.
  const char* erase;  // For a key.

  // Where stores share a table, this names one. It is then the last parameter of each statement.
  std::optional<std::string> scope;

  std::optional<std::int64_t> (*count_in)(std::string_view value);
  std::string (*value_of)(std::int64_t count);
};

// Wherry's own. It refuses another program's database or an unknown version, and leaves the file as it is.
StoreFormat own_store_format();

// Turns on the write-ahead log, so that readers and a writer do not wait for each other. A commit is written to it
// before it returns, and so outlives the process. Only checkpoints wait for the disk.
inline constexpr const char* kUseLog = "PRAGMA journal_mode = WAL";

// What each connection to such a file then sets. Debian's SQLite would write zeros over all that is deleted.
inline constexpr const char* kLogSettings =
    "PRAGMA synchronous = NORMAL; PRAGMA journal_size_limit = 16777216; PRAGMA secure_delete = FAST";

}  // namespace wherry
