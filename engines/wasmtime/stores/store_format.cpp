#include "store_format.h"

#include <charconv>

#include "wherry/error.h"

namespace wherry {
namespace {

// The file's header has these, as its application_id and its user_version.
constexpr std::int64_t kFormat = 0x57684B56;  // "WhKV"
constexpr std::int64_t kVersion = 1;

bool is_new(Sqlite& database) {
  Sqlite::Query header = database.query(
      "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_master) "
      "FROM pragma_application_id, pragma_user_version");
  header.step();
  if (header.number_at(0) == 0 && header.number_at(2) == 0) return true;
  if (header.number_at(0) != kFormat) throw Error(Code::FailedPrecondition, "it is another program's database");
  if (header.number_at(1) != kVersion) {
    throw Error(Code::FailedPrecondition, "its format has version " + std::to_string(header.number_at(1)) +
                                              ", and this Wherry knows only version " + std::to_string(kVersion));
  }
  return false;
}

void set_up(Sqlite& database) {
  const bool was_new = is_new(database);
  database.run(kUseLog);
  database.run(kLogSettings);
  if (!was_new) return;
  Sqlite::Transaction transaction(database);
  if (!is_new(database)) return;
  database.run(
      "CREATE TABLE entries (id INTEGER PRIMARY KEY, key TEXT NOT NULL UNIQUE, value BLOB NOT NULL);"
      "PRAGMA application_id = " +
      std::to_string(kFormat) + "; PRAGMA user_version = " + std::to_string(kVersion));
  transaction.commit();
}

// Only as Redis would write it, so that a guest finds the two stores alike.
std::optional<std::int64_t> count_in(std::string_view text) {
  std::int64_t count = 0;
  std::from_chars(text.data(), text.data() + text.size(), count);
  return std::to_string(count) == text ? std::optional(count) : std::nullopt;
}

}  // namespace

StoreFormat own_store_format() {
  return {
      .set_up = set_up,
      .read = "SELECT length(value), iif(length(value) <= ?, value, NULL) FROM entries WHERE key = ?",
      .list = "SELECT id, key FROM entries WHERE id > ? ORDER BY id",
      .write = "INSERT INTO entries (key, value) VALUES (?, ?) ON CONFLICT (key) DO UPDATE SET value = excluded.value",
      .erase = "DELETE FROM entries WHERE key = ?",
      .scope = std::nullopt,
      .count_in = count_in,
      .value_of = [](std::int64_t count) { return std::to_string(count); },
  };
}

}  // namespace wherry
