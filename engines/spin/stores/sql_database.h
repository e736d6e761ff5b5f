// An SQLite database of an app's, with the connections that no session has. Safe to use from several threads.
#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "database_file.h"
#include "sql_connection.h"

namespace wherry::spin {

class SqlDatabase {
 public:
  // It opens nothing. `memory_limit` is the container's.
  SqlDatabase(DatabaseFile file, std::optional<std::uint64_t> memory_limit);

  // Opens the file now, rather than for the first connection. Throws if it cannot be used.
  void open();

  // A new one, which may take a while.
  std::unique_ptr<SqlConnection> connect();

  // Null if there is none.
  std::unique_ptr<SqlConnection> take_idle();

  // Keeps it if its session left no trace. Otherwise closes it, which rolls back.
  void give_back(std::unique_ptr<SqlConnection> connection);

 private:
  void open_file(const std::string& path);
  void open_shared_memory();

  const DatabaseFile file_;
  const std::uint64_t memory_limit_;

  std::mutex opening_;
  std::string name_;  // As SQLite knows it. Empty until it is open.
  bool is_logged_ = false;
  // The last connection to close would write the log into the file, or take a database in memory with it.
  SqliteHandle anchor_{nullptr, nullptr};

  std::mutex pooling_;
  std::vector<std::unique_ptr<SqlConnection>> idle_;
};

}  // namespace wherry::spin
