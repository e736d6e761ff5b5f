#include "sql_connection.h"

#include <sqlite3.h>

#include <algorithm>
#include <climits>
#include <ctime>
#include <span>
#include <vector>

#include "../../wasmtime/lend.h"
#include "../../wasmtime/stores/store_format.h"
#include "sql_policy.h"
#include "wherry/error.h"

namespace wherry::spin {
namespace {

using bridge::SqlKind;
using bridge::SqlProgress;

constexpr std::size_t kKeptStatements = 32;
constexpr std::size_t kLongestKept = 4 << 10;

// A query that took no longer than this is next tried on the guest's own thread, for twice as long.
constexpr std::chrono::microseconds kQuick{500};

// Past this much CPU time a query needs a place, so that long ones cannot take every thread. Writes take turns anyway.
constexpr std::chrono::milliseconds kLong{20};

constexpr int kStepsBetweenLooks = 1000;

// What the bridge holds for a cell or a row, beside its bytes.
constexpr std::size_t kItemSize = 48;

std::chrono::nanoseconds cpu_time() {
  timespec time{};
  ::clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
}

void bind(Sqlite::Query& query, const bridge::SqlValue& value) {
  switch (value.kind) {
    case SqlKind::Integer:
      query.number(value.integer);
      break;
    case SqlKind::Real:
      query.real(value.real);
      break;
    case SqlKind::Text:
      query.text(value.bytes);
      break;
    case SqlKind::Blob:
      query.blob(value.bytes);
      break;
    case SqlKind::Null:
      query.null();
      break;
  }
}

[[noreturn]] void run_out_of_memory() { throw Error(Code::ResourceExhausted, sqlite3_errstr(SQLITE_NOMEM)); }

bridge::SqlValue cell_of(sqlite3_stmt* statement, int column) {
  const int type = sqlite3_column_type(statement, column);
  if (type == SQLITE_NULL) return {SqlKind::Null, 0, 0, {}};
  if (type == SQLITE_INTEGER) return {SqlKind::Integer, sqlite3_column_int64(statement, column), 0, {}};
  if (type == SQLITE_FLOAT) return {SqlKind::Real, 0, sqlite3_column_double(statement, column), {}};

  const bool is_text = type == SQLITE_TEXT;
  const void* const start = is_text ? sqlite3_column_text(statement, column) : sqlite3_column_blob(statement, column);
  if (start == nullptr && sqlite3_errcode(sqlite3_db_handle(statement)) == SQLITE_NOMEM) run_out_of_memory();
  const auto size = static_cast<std::size_t>(sqlite3_column_bytes(statement, column));
  return {is_text ? SqlKind::Text : SqlKind::Blob, 0, 0, {static_cast<const char*>(start), size}};
}

// Hands over whole rows, and pays for them until the run ends.
class Rows {
 public:
  Rows(const bridge::SqlCall& call, SqlBudget& budget) : call_(call), budget_(budget) {}
  Rows(const Rows&) = delete;
  Rows& operator=(const Rows&) = delete;
  ~Rows() { budget_.give(bytes_); }

  void add(sqlite3_stmt* statement) {
    cells_.resize(sqlite3_column_count(statement));
    std::size_t bytes = kItemSize;
    for (int column = 0; bridge::SqlValue& cell : cells_) {
      cell = cell_of(statement, column++);
      bytes += kItemSize + cell.bytes.size;
    }
    if (bytes_ + bytes > kLargestReply) {
      throw Error(Code::ResourceExhausted, "the result is larger than the limit of 128 MiB");
    }
    if (!budget_.take(bytes)) run_out_of_memory();
    bytes_ += bytes;
    for (const bridge::SqlValue& cell : cells_) call_.cells(cell);
  }

 private:
  const bridge::SqlCall& call_;
  SqlBudget& budget_;
  std::vector<bridge::SqlValue> cells_;
  std::size_t bytes_ = 0;
};

void step_through(sqlite3_stmt* statement, const bridge::SqlCall& call, SqlBudget& budget) {
  if (const std::size_t wanted = sqlite3_bind_parameter_count(statement); wanted != call.parameters.size) {
    throw Error(Code::InvalidArgument, "the statement has " + std::to_string(wanted) + " parameters, and was given " +
                                           std::to_string(call.parameters.size));
  }
  if (statement == nullptr) return;
  Sqlite::Query query(statement);
  for (const bridge::SqlValue& value : std::span(call.parameters.data, call.parameters.size)) bind(query, value);

  // If the schema has changed, the columns do with the first step.
  bool has_row = query.step();
  for (int column = 0; column < sqlite3_column_count(statement); ++column) {
    const char* const name = sqlite3_column_name(statement, column);
    if (name == nullptr) run_out_of_memory();
    call.columns(bridge::lend_text(name));
  }
  for (Rows rows(call, budget); has_row; has_row = query.step()) rows.add(statement);
}

}  // namespace

SqlConnection::SqlConnection(const std::string& name, bool is_logged) : handle_(open_sqlite(name)) {
  sqlite3* const connection = handle_.get();
  if (is_logged) run_sqlite(connection, kLogSettings);
  // Spin's SQLite is built with this as its default.
  check_sqlite(connection, sqlite3_db_config(connection, SQLITE_DBCONFIG_ENABLE_FKEY, 1, nullptr));
  limit_modules(connection);

  // SQLite's own would tell of earlier sessions, and it has no way to reset them.
  const auto define = [&](const char* function, void (*body)(sqlite3_context*, int, sqlite3_value**)) {
    constexpr int kFlags = SQLITE_UTF8 | SQLITE_INNOCUOUS;
    check_sqlite(connection, sqlite3_create_function(connection, function, 0, kFlags, this, body, nullptr, nullptr));
  };
  define("changes", [](sqlite3_context* call, int /*count*/, sqlite3_value** /*arguments*/) {
    sqlite3_result_int64(call, static_cast<SqlConnection*>(sqlite3_user_data(call))->changes());
  });
  define("total_changes", [](sqlite3_context* call, int /*count*/, sqlite3_value** /*arguments*/) {
    sqlite3_result_int64(call, static_cast<SqlConnection*>(sqlite3_user_data(call))->total_changes());
  });

  const auto on_action = [](void* self, int action, const char* first, const char* second, const char* database,
                            const char* /*trigger*/) {
    return static_cast<SqlConnection*>(self)->authorise(action, first, second, database);
  };
  // SQLite asks only where waiting could help.
  const auto on_lock = [](void* self, int /*count*/) {
    static_cast<SqlConnection*>(self)->met_lock_ = true;
    return 0;
  };
  const auto on_progress = [](void* self) { return static_cast<SqlConnection*>(self)->must_stop() ? 1 : 0; };
  check_sqlite(connection, sqlite3_set_authorizer(connection, on_action, this));
  check_sqlite(connection, sqlite3_busy_handler(connection, on_lock, this));
  sqlite3_progress_handler(connection, kStepsBetweenLooks, on_progress, this);
}

SqlProgress SqlConnection::run(const bridge::SqlCall& call, SqlBudget& budget) {
  if (call.supervisor == nullptr) return run_at_once(call, budget);
  // It is gone after the call, and closing may still run statements of a virtual table's.
  const auto forget = [](SqlConnection* self) { self->supervisor_ = nullptr; };
  const std::unique_ptr<SqlConnection, decltype(forget)> supervised(this);
  supervisor_ = call.supervisor;
  met_lock_ = can_start_over_ = is_crowded_ = false;
  long_after_.reset();
  try {
    run_patiently(call, budget);
    return SqlProgress::Done;
  } catch (const Error& error) {
    if (is_crowded_) return SqlProgress::Crowded;
    if (error.code() != Code::Unavailable) throw;
    if (met_lock_) return SqlProgress::Locked;
    throw Error(Code::FailedPrecondition, error.what());
  }
}

// A query changes nothing, so it can be given up at any point. But to fail a read would end a transaction.
SqlProgress SqlConnection::run_at_once(const bridge::SqlCall& call, SqlBudget& budget) {
  const auto found = statements_.find(std::string_view(call.text));
  if (found == statements_.end() || !found->second.was_quick || sqlite3_get_autocommit(handle_.get()) == 0) {
    return SqlProgress::WouldWait;
  }
  deadline_ = Clock::now() + 2 * kQuick;
  try {
    const SqliteCacheOnly cache_only;
    step_through(found->second.prepared.get(), call, budget);
    return SqlProgress::Done;
  } catch (const Error&) {
    return SqlProgress::WouldWait;  // If the hurry was not the cause, the patient attempt will say what is.
  }
}

void SqlConnection::run_patiently(const bridge::SqlCall& call, SqlBudget& budget) {
  const std::string_view text = call.text;
  if (text.size() > kLongestKept) {
    Statement unkept = prepare(text);
    time_run(unkept, call, budget);
    return;
  }
  auto found = statements_.find(text);
  if (found == statements_.end()) {
    if (statements_.size() == kKeptStatements) statements_.clear();
    found = statements_.emplace(text, prepare(text)).first;
  }
  time_run(found->second, call, budget);
}

void SqlConnection::time_run(Statement& statement, const bridge::SqlCall& call, SqlBudget& budget) {
  can_start_over_ = statement.is_query;
  statement.was_quick = false;
  const Clock::time_point start = Clock::now();
  step_through(statement.prepared.get(), call, budget);
  statement.was_quick = statement.is_query && Clock::now() - start < kQuick;
}

SqlConnection::Statement SqlConnection::prepare(std::string_view text) {
  sqlite3_stmt* prepared = nullptr;
  first_action_ = 0;
  const int size = static_cast<int>(std::min<std::size_t>(text.size(), INT_MAX));
  check_sqlite(handle_.get(), sqlite3_prepare_v2(handle_.get(), size > 0 ? text.data() : "", size, &prepared, nullptr));
  // To SQLite, BEGIN and most pragmas only read too.
  return {{prepared, sqlite3_finalize}, first_action_ == SQLITE_SELECT && sqlite3_stmt_readonly(prepared) != 0};
}

int SqlConnection::authorise(int action, const char* first, const char* second, const char* database) {
  // A statement is prepared again when the schema has changed, which is no work for the guest's own thread.
  if (supervisor_ == nullptr) return SQLITE_DENY;
  if (first_action_ == 0) first_action_ = action;
  const SqlRuling ruling = rule_on(action, first, second, database);
  if (ruling == SqlRuling::AllowOnce) is_marked_ = true;
  if (ruling == SqlRuling::Ignore) return SQLITE_IGNORE;
  return ruling == SqlRuling::Deny ? SQLITE_DENY : SQLITE_OK;
}

bool SqlConnection::must_stop() {
  if (supervisor_ == nullptr) return Clock::now() > deadline_;
  if (!supervisor_->is_wanted(supervisor_->object)) return true;
  if (!can_start_over_) return false;
  if (!long_after_) long_after_ = cpu_time() + kLong;
  if (cpu_time() < *long_after_) return false;
  can_start_over_ = false;
  is_crowded_ = !supervisor_->may_run_long(supervisor_->object);
  return is_crowded_;
}

std::int64_t SqlConnection::last_insert_rowid() const { return sqlite3_last_insert_rowid(handle_.get()); }

std::int64_t SqlConnection::changes() const { return total_changes() == 0 ? 0 : sqlite3_changes64(handle_.get()); }

std::int64_t SqlConnection::total_changes() const { return sqlite3_total_changes64(handle_.get()) - earlier_changes_; }

bool SqlConnection::forget_session() {
  sqlite3_set_last_insert_rowid(handle_.get(), 0);
  earlier_changes_ = sqlite3_total_changes64(handle_.get());
  return !is_marked_ && sqlite3_get_autocommit(handle_.get()) != 0;
}

}  // namespace wherry::spin
