#include "sql_database.h"

#include <sqlite3.h>

#include <algorithm>

#include "wherry/error.h"

namespace wherry::spin {
namespace {

constexpr std::uint64_t kMiB = 1 << 20;
constexpr std::uint64_t kAssumedLimit = 4096 * kMiB;

// Each may have 2 MiB of pages, so together they take at most a sixteenth of the memory.
std::size_t most_idle(std::uint64_t memory_limit) {
  return std::clamp<std::uint64_t>(memory_limit / (32 * kMiB), 1, 16);
}

}  // namespace

SqlDatabase::SqlDatabase(DatabaseFile file, std::optional<std::uint64_t> memory_limit)
    : file_(std::move(file)), memory_limit_(memory_limit.value_or(kAssumedLimit)) {
  meter_sqlite();
}

void SqlDatabase::open() {
  const std::scoped_lock lock(opening_);
  if (!name_.empty()) return;
  if (!file_.path) {
    name_ = ":memory:";  // As in Spin, each connection has one of its own.
  } else if (const std::optional<std::string> path = file_.make()) {
    open_file(*path);
  } else {
    open_shared_memory();
  }
}

void SqlDatabase::open_file(const std::string& path) {
  try {
    anchor_ = open_sqlite(path);
    is_logged_ = try_log(anchor_.get(), path);
    name_ = path;
  } catch (const Error& error) {
    throw Error(Code::FailedPrecondition, "open " + path + ": " + error.what());
  }
}

// Connections share a database in memory whose name starts with a slash.
void SqlDatabase::open_shared_memory() {
  const std::string name = "file:/" + std::to_string(reinterpret_cast<std::uintptr_t>(this)) + "?vfs=memdb";
  anchor_ = open_sqlite(name);
  auto largest = static_cast<sqlite3_int64>(memory_limit_ / 4);
  check_sqlite(anchor_.get(), sqlite3_file_control(anchor_.get(), "main", SQLITE_FCNTL_SIZE_LIMIT, &largest));
  name_ = name;
}

std::unique_ptr<SqlConnection> SqlDatabase::connect() {
  open();
  return std::make_unique<SqlConnection>(name_, is_logged_);
}

// The last to come back has the warmest cache.
std::unique_ptr<SqlConnection> SqlDatabase::take_idle() {
  const std::scoped_lock lock(pooling_);
  if (idle_.empty()) return nullptr;
  std::unique_ptr<SqlConnection> connection = std::move(idle_.back());
  idle_.pop_back();
  return connection;
}

void SqlDatabase::give_back(std::unique_ptr<SqlConnection> connection) {
  if (!file_.path || !connection->forget_session()) return;
  const std::scoped_lock lock(pooling_);
  if (idle_.size() < most_idle(memory_limit_)) idle_.push_back(std::move(connection));
}

}  // namespace wherry::spin
