// A key-value store in SQLite: in a file, which other processes of the node may share, or in memory.
#pragma once

#include <mutex>
#include <optional>
#include <string>

#include "sqlite.h"
#include "store.h"
#include "store_format.h"

namespace wherry {

class SqliteStore final : public LocalStore {
 public:
  // `memory_limit` is the container's, which bounds a file's cache, and all of a store in memory.
  SqliteStore(const std::optional<std::string>& path, std::optional<std::uint64_t> memory_limit,
              StoreFormat format = own_store_format());

  std::optional<std::int64_t> perform(const bridge::StoreRequest& request, bool may_wait,
                                      const StoreItems& items) override;

 private:
  Sqlite::Query& scoped(Sqlite::Query& query) const;

  std::int64_t dispatch(const bridge::StoreRequest& request, const StoreItems& items);
  std::int64_t get(const bridge::StoreRequest& request, const StoreItems& items);
  void list(std::int64_t cursor, const StoreItems& items);
  std::int64_t change(const bridge::StoreRequest& request);
  std::int64_t increment(std::string_view key, std::int64_t delta);
  bool holds(std::string_view key, std::optional<std::string_view> value);
  void set(std::string_view key, std::string_view value);

  const bool is_file_;
  const StoreFormat format_;
  std::mutex mutex_;
  Sqlite database_;
};

}  // namespace wherry
