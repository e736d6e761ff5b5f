#include "sqlite.h"

#include <sqlite3.h>

#include <chrono>
#include <mutex>
#include <thread>

#include "wherry/error.h"

namespace wherry {
namespace {

constexpr int kMillisecondsForALock = 5000;

thread_local bool is_hurried = false;

// A file's methods, with those that they were copied from.
struct Methods {
  sqlite3_io_methods ours;
  const sqlite3_io_methods* usual;
};

int read_unless_hurried(sqlite3_file* file, void* into, int size, sqlite3_int64 offset) {
  if (is_hurried) return SQLITE_IOERR_READ;
  return reinterpret_cast<const Methods*>(file->pMethods)->usual->xRead(file, into, size, offset);
}

int open_file(sqlite3_vfs* /*ours*/, const char* name, sqlite3_file* file, int flags, int* flags_used) {
  sqlite3_vfs* const usual = sqlite3_vfs_find(nullptr);
  const int status = usual->xOpen(usual, name, file, flags, flags_used);
  if (status != SQLITE_OK) return status;

  // A database and its log have different sets.
  static std::mutex mutex;
  static std::map<const sqlite3_io_methods*, Methods> copies;
  const std::scoped_lock lock(mutex);
  const auto [copy, is_new] = copies.emplace(file->pMethods, Methods{*file->pMethods, file->pMethods});
  if (is_new) copy->second.ours.xRead = read_unless_hurried;
  file->pMethods = &copy->second.ours;
  return SQLITE_OK;
}

// SQLite's own file system, but that a hurried thread cannot read. What such a thread gets is from SQLite's cache.
const char* file_system() {
  static sqlite3_vfs ours;
  static std::once_flag registered;
  std::call_once(registered, [] {
    ours = *sqlite3_vfs_find(nullptr);
    ours.zName = "wherry";
    ours.xOpen = open_file;
    sqlite3_vfs_register(&ours, 0);
  });
  return ours.zName;
}

int check(sqlite3_stmt* statement, int status) { return check_sqlite(sqlite3_db_handle(statement), status); }

// SQLite would take a null pointer for NULL.
const char* start_of(std::string_view bytes) { return bytes.empty() ? "" : bytes.data(); }

}  // namespace

SqliteHandle open_sqlite(const std::string& name) {
  sqlite3* connection = nullptr;
  constexpr int kFlags = SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX | SQLITE_OPEN_URI;
  const int status = sqlite3_open_v2(name.c_str(), &connection, kFlags, file_system());
  SqliteHandle handle(connection, sqlite3_close_v2);
  check_sqlite(connection, status);
  check_sqlite(connection, sqlite3_db_config(connection, SQLITE_DBCONFIG_ENABLE_LOAD_EXTENSION, 0, nullptr));
  check_sqlite(connection, sqlite3_db_config(connection, SQLITE_DBCONFIG_DEFENSIVE, 1, nullptr));
  // The file is on a volume, and may be anyone's work. A container need have no folder for temporary files.
  run_sqlite(connection, "PRAGMA cell_size_check = ON; PRAGMA temp_store = MEMORY");
  return handle;
}

int check_sqlite(sqlite3* connection, int status) {
  if (status == SQLITE_OK || status == SQLITE_ROW || status == SQLITE_DONE) return status;
  const Code unless_busy = status == SQLITE_FULL ? Code::ResourceExhausted : Code::Internal;
  throw Error(status == SQLITE_BUSY ? Code::Unavailable : unless_busy, sqlite3_errmsg(connection));
}

void run_sqlite(sqlite3* connection, const char* script) {
  check_sqlite(connection, sqlite3_exec(connection, script, nullptr, nullptr, nullptr));
}

SqliteCacheOnly::SqliteCacheOnly() { is_hurried = true; }

SqliteCacheOnly::~SqliteCacheOnly() { is_hurried = false; }

void until_unlocked(const std::function<void()>& work) {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(10);
  for (;; std::this_thread::sleep_for(std::chrono::milliseconds(5))) {
    try {
      work();
      return;
    } catch (const Error& error) {
      if (error.code() != Code::Unavailable || std::chrono::steady_clock::now() > deadline) throw;
    }
  }
}

Sqlite::Query::~Query() {
  sqlite3_reset(statement_);
  sqlite3_clear_bindings(statement_);
}

Sqlite::Query& Sqlite::Query::number(std::int64_t value) {
  check(statement_, sqlite3_bind_int64(statement_, ++bound_, value));
  return *this;
}

Sqlite::Query& Sqlite::Query::real(double value) {
  check(statement_, sqlite3_bind_double(statement_, ++bound_, value));
  return *this;
}

Sqlite::Query& Sqlite::Query::null() {
  check(statement_, sqlite3_bind_null(statement_, ++bound_));
  return *this;
}

Sqlite::Query& Sqlite::Query::text(std::string_view value) {
  check(statement_,
        sqlite3_bind_text64(statement_, ++bound_, start_of(value), value.size(), SQLITE_STATIC, SQLITE_UTF8));
  return *this;
}

Sqlite::Query& Sqlite::Query::blob(std::string_view value) {
  check(statement_, sqlite3_bind_blob64(statement_, ++bound_, start_of(value), value.size(), SQLITE_STATIC));
  return *this;
}

bool Sqlite::Query::step() { return check(statement_, sqlite3_step(statement_)) == SQLITE_ROW; }

std::int64_t Sqlite::Query::number_at(int column) const { return sqlite3_column_int64(statement_, column); }

std::string_view Sqlite::Query::bytes_at(int column) const {
  const auto* const start = static_cast<const char*>(sqlite3_column_blob(statement_, column));
  return {start, static_cast<std::size_t>(sqlite3_column_bytes(statement_, column))};
}

// A transaction that began by reading could not wait for another process's write.
Sqlite::Transaction::Transaction(Sqlite& database) : database_(database) { database.query("BEGIN IMMEDIATE").step(); }

Sqlite::Transaction::~Transaction() {
  sqlite3* const connection = database_.connection_.get();
  if (sqlite3_get_autocommit(connection) == 0) sqlite3_exec(connection, "ROLLBACK", nullptr, nullptr, nullptr);
}

void Sqlite::Transaction::commit() { database_.query("COMMIT").step(); }

Sqlite::Hurry::Hurry(Sqlite& database) : database_(database) { sqlite3_busy_timeout(database.connection_.get(), 0); }

Sqlite::Hurry::~Hurry() { sqlite3_busy_timeout(database_.connection_.get(), kMillisecondsForALock); }

Sqlite::Sqlite(const std::optional<std::string>& path) : connection_(open_sqlite(path.value_or(":memory:"))) {
  sqlite3* const connection = connection_.get();
  sqlite3_busy_timeout(connection, kMillisecondsForALock);

  // Nothing that its schema says is run.
  for (const int feature :
       {SQLITE_DBCONFIG_ENABLE_TRIGGER, SQLITE_DBCONFIG_ENABLE_VIEW, SQLITE_DBCONFIG_TRUSTED_SCHEMA}) {
    check_sqlite(connection, sqlite3_db_config(connection, feature, 0, nullptr));
  }
  check_sqlite(connection, sqlite3_drop_modules(connection, nullptr));
}

Sqlite::~Sqlite() {
  for (const auto& [sql, statement] : statements_) sqlite3_finalize(statement);
}

void Sqlite::run(const std::string& script) { run_sqlite(connection_.get(), script.c_str()); }

Sqlite::Query Sqlite::query(const char* sql) {
  sqlite3_stmt*& statement = statements_[sql];
  if (statement == nullptr) {
    check_sqlite(connection_.get(),
                 sqlite3_prepare_v3(connection_.get(), sql, -1, SQLITE_PREPARE_PERSISTENT, &statement, nullptr));
  }
  return Query(statement);
}

}  // namespace wherry
