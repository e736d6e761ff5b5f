#include "key_value_store.h"

#include <endian.h>

#include <cstring>

#include "../../wasmtime/stores/sqlite_store.h"
#include "wherry/error.h"

namespace wherry::spin {
namespace {

// A counter is eight bytes, the lowest first.
std::optional<std::int64_t> count_in(std::string_view value) {
  std::uint64_t bits = 0;
  if (value.size() != sizeof bits) return std::nullopt;
  std::memcpy(&bits, value.data(), sizeof bits);
  return static_cast<std::int64_t>(le64toh(bits));
}

std::string value_of(std::int64_t count) {
  const std::uint64_t bits = htole64(static_cast<std::uint64_t>(count));
  return {reinterpret_cast<const char*>(&bits), sizeof bits};
}

StoreFormat spin_format(const std::optional<std::string>& path, const std::string& label) {
  const auto set_up = [path](Sqlite& database) {
    if (path && try_log(database.connection(), *path)) database.run(kLogSettings);
    database.run(
        "CREATE TABLE IF NOT EXISTS spin_key_value "
        "(store TEXT NOT NULL, key TEXT NOT NULL, value BLOB NOT NULL, PRIMARY KEY (store, key))");
  };
  return {
      .set_up = set_up,
      .read =
          "SELECT length(value), iif(length(value) <= ?, value, NULL) FROM spin_key_value "
          "WHERE key = ? AND store = ?",
      // By the index, each page would have to sort the whole store.
      .list = "SELECT rowid, key FROM spin_key_value NOT INDEXED WHERE rowid > ? AND store = ? ORDER BY rowid",
      .write =
          "INSERT INTO spin_key_value (key, value, store) VALUES (?, ?, ?) "
          "ON CONFLICT (store, key) DO UPDATE SET value = excluded.value",
      .erase = "DELETE FROM spin_key_value WHERE key = ? AND store = ?",
      .scope = label,
      .count_in = count_in,
      .value_of = value_of,
  };
}

}  // namespace

std::unique_ptr<LocalStore> open_key_value_store(const DatabaseFile& file, const std::string& label,
                                                 std::optional<std::uint64_t> memory_limit) {
  const std::optional<std::string> path = file.make();
  try {
    return std::make_unique<SqliteStore>(path, memory_limit, spin_format(path, label));
  } catch (const Error& error) {
    throw Error(Code::FailedPrecondition, "open " + path.value_or("it") + ": " + error.what());
  }
}

}  // namespace wherry::spin
