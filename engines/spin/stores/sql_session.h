// What a guest knows as a connection. It has one of its database's connections to itself from its first statement to
// its end, and finds nothing of any other session's there. One thread at a time may use it.
#pragma once

#include <cstddef>
#include <memory>

#include "sql_database.h"

namespace wherry::spin {

class SqlSession {
 public:
  explicit SqlSession(SqlDatabase& database) : database_(database) {}
  SqlSession(const SqlSession&) = delete;
  SqlSession& operator=(const SqlSession&) = delete;
  ~SqlSession();

  // bridge.h describes the call and its outcome.
  bridge::SqlOutcome execute(const bridge::SqlCall& call) noexcept;

 private:
  bridge::SqlProgress attempt(const bridge::SqlCall& call);

  SqlDatabase& database_;
  std::unique_ptr<SqlConnection> connection_;
  std::size_t held_ = 0;
};

}  // namespace wherry::spin
