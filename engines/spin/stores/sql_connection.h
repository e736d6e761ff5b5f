// A connection that runs guests' SQL, for one session after another. One thread at a time may use it.
#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include "../../wasmtime/bridge.h"
#include "../../wasmtime/stores/sqlite.h"
#include "sql_budget.h"

namespace wherry::spin {

// Spin's own limit on a reply.
inline constexpr std::size_t kLargestReply = 128 << 20;

class SqlConnection {
 public:
  // `name` is as for open_sqlite. `is_logged` if the database has a write-ahead log.
  SqlConnection(const std::string& name, bool is_logged);
  SqlConnection(const SqlConnection&) = delete;
  SqlConnection& operator=(const SqlConnection&) = delete;

  // Runs the text's first statement, and gives the call its columns and cells. Without a supervisor it runs only a
  // query that is known to be quick, and only from the cache. Throws where it would otherwise answer `Failed`.
  bridge::SqlProgress run(const bridge::SqlCall& call, SqlBudget& budget);

  std::int64_t last_insert_rowid() const;
  std::int64_t changes() const;

  // Whether it is now as good as new.
  bool forget_session();

 private:
  using Clock = std::chrono::steady_clock;

  struct Statement {
    std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)> prepared;  // Null if the text has no statement.
    bool is_query = false;
    bool was_quick = false;
  };

  bridge::SqlProgress run_at_once(const bridge::SqlCall& call, SqlBudget& budget);
  void run_patiently(const bridge::SqlCall& call, SqlBudget& budget);
  void time_run(Statement& statement, const bridge::SqlCall& call, SqlBudget& budget);
  Statement prepare(std::string_view text);

  int authorise(int action, const char* first, const char* second, const char* database);
  bool must_stop();
  std::int64_t total_changes() const;

  const SqliteHandle handle_;
  std::map<std::string, Statement, std::less<>> statements_;

  // Of the session.
  bool is_marked_ = false;
  std::int64_t earlier_changes_ = 0;

  // Of the run.
  const bridge::SqlSupervisor* supervisor_ = nullptr;
  Clock::time_point deadline_;  // If there is no supervisor.
  int first_action_ = 0;
  bool met_lock_ = false;
  bool can_start_over_ = false;
  bool is_crowded_ = false;
  std::optional<std::chrono::nanoseconds> long_after_;  // By the thread's CPU time.
};

}  // namespace wherry::spin
