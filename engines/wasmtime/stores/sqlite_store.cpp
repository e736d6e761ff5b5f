#include "sqlite_store.h"

#include <algorithm>
#include <vector>

#include "wherry/error.h"

namespace wherry {
namespace {

using bridge::StoreOperation;

constexpr std::uint64_t kKiB = 1 << 10;
constexpr std::uint64_t kMiB = 1 << 20;
constexpr std::uint64_t kPageSize = 4 * kKiB;
constexpr std::uint64_t kAssumedLimit = 4096 * kMiB;

constexpr std::size_t kKeysInAPage = 1000;
constexpr std::size_t kBytesInAPage = 64 * kKiB;
constexpr std::int64_t kLongestCount = 20;

bool only_reads(StoreOperation operation) {
  return operation == StoreOperation::Get || operation == StoreOperation::Exists || operation == StoreOperation::List;
}

}  // namespace

SqliteStore::SqliteStore(const std::optional<std::string>& path, std::optional<std::uint64_t> memory_limit,
                         StoreFormat format)
    : is_file_(path.has_value()), format_(std::move(format)), database_(path) {
  until_unlocked([&] { format_.set_up(database_); });
  const std::uint64_t limit = memory_limit.value_or(kAssumedLimit);
  database_.run(is_file_
                    ? "PRAGMA cache_size = " + std::to_string(std::clamp(limit / 32, 2 * kMiB, 16 * kMiB) / kPageSize)
                    : "PRAGMA max_page_count = " + std::to_string(limit / 4 / kPageSize));
}

Sqlite::Query& SqliteStore::scoped(Sqlite::Query& query) const {
  return format_.scope ? query.text(*format_.scope) : query;
}

std::optional<std::int64_t> SqliteStore::perform(const bridge::StoreRequest& request, bool may_wait,
                                                 const StoreItems& items) {
  if (may_wait || !is_file_) {
    const std::scoped_lock lock(mutex_);
    try {
      return dispatch(request, items);
    } catch (const Error& error) {
      if (is_file_ || error.code() != Code::ResourceExhausted) throw;
      throw Error(error.code(), "it is full: a store in memory holds a quarter of the container's limit, or 1 GiB");
    }
  }

  if (!only_reads(request.operation)) return std::nullopt;
  const std::unique_lock lock(mutex_, std::try_to_lock);
  if (!lock) return std::nullopt;
  try {
    const Sqlite::Hurry hurry(database_);
    return dispatch(request, items);
  } catch (const Error&) {
    return std::nullopt;  // If the hurry was not the cause, the patient attempt will say what is.
  }
}

std::int64_t SqliteStore::dispatch(const bridge::StoreRequest& request, const StoreItems& items) {
  switch (request.operation) {
    case StoreOperation::Get:
      return get(request, items);
    case StoreOperation::Exists:
      return holds(keys_of(request).front(), std::nullopt) ? 0 : 1;
    case StoreOperation::List:
      list(request.number, items);
      return 0;
    default:
      break;
  }
  Sqlite::Transaction transaction(database_);
  const std::int64_t number = change(request);
  transaction.commit();
  return number;
}

std::int64_t SqliteStore::get(const bridge::StoreRequest& request, const StoreItems& items) {
  const auto room = static_cast<std::int64_t>(std::min<std::uint64_t>(request.room, INT64_MAX));
  std::int64_t size = 0;
  for (const std::string_view key : keys_of(request)) {
    Sqlite::Query query = database_.query(format_.read);
    const bool exists = scoped(query.number(room - size).text(key)).step();
    size += exists ? query.number_at(0) : 0;
    if (size <= room) items(exists ? std::optional(query.bytes_at(1)) : std::nullopt);
  }
  return size > room ? size : 0;
}

// The cursor is a row's id, which a new value does not change. So a key that exists throughout is listed once.
void SqliteStore::list(std::int64_t cursor, const StoreItems& items) {
  Sqlite::Query query = database_.query(format_.list);
  scoped(query.number(cursor));
  std::vector<std::string> keys;
  std::size_t bytes = 0;
  std::int64_t next = 0;
  while (next == 0 && query.step()) {
    bytes += keys.emplace_back(query.bytes_at(1)).size();
    if (keys.size() == kKeysInAPage || bytes >= kBytesInAPage) next = query.number_at(0);
  }
  items(std::to_string(next));
  for (const std::string& key : keys) items(key);
}

std::int64_t SqliteStore::change(const bridge::StoreRequest& request) {
  const auto keys = keys_of(request);
  const auto values = values_of(request);
  switch (request.operation) {
    case StoreOperation::Set:
      for (std::size_t index = 0; index < keys.size(); ++index) set(keys[index], values[index]);
      return 0;
    case StoreOperation::Delete:
      for (const std::string_view key : keys) scoped(database_.query(format_.erase).text(key)).step();
      return 0;
    case StoreOperation::Increment:
      return increment(keys.front(), request.number);
    case StoreOperation::Swap:
      if (!holds(keys.front(), values.size() > 1 ? std::optional<std::string_view>(values[1]) : std::nullopt)) return 0;
      set(keys.front(), values.front());
      return 1;
    default:
      throw Error(Code::Unimplemented, "a key-value store has no such operation");
  }
}

std::int64_t SqliteStore::increment(std::string_view key, std::int64_t delta) {
  std::int64_t count = 0;
  if (Sqlite::Query query = database_.query(format_.read); scoped(query.number(kLongestCount).text(key)).step()) {
    const std::optional<std::int64_t> stored = format_.count_in(query.bytes_at(1));
    if (!stored) throw Error(Code::InvalidArgument, "the value is not an integer");
    count = *stored;
  }
  if (__builtin_add_overflow(count, delta, &count)) throw Error(Code::InvalidArgument, "the counter would overflow");
  set(key, format_.value_of(count));
  return count;
}

// With no value, whether the key is missing.
bool SqliteStore::holds(std::string_view key, std::optional<std::string_view> value) {
  const auto size = static_cast<std::int64_t>(value.value_or("").size());
  Sqlite::Query query = database_.query(format_.read);
  if (!scoped(query.number(size).text(key)).step()) return !value;
  return query.number_at(0) == size && query.bytes_at(1) == value;
}

void SqliteStore::set(std::string_view key, std::string_view value) {
  scoped(database_.query(format_.write).text(key).blob(value)).step();
}

}  // namespace wherry
