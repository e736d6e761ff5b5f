// The memory of one run of a guest's statement: what SQLite allocates for it, and its rows.
#pragma once

#include <cstddef>
#include <cstdint>

#include "../../wasmtime/bridge.h"

namespace wherry::spin {

// Makes SQLite ask the thread's budget before it allocates. No connection may be open at the first call.
void meter_sqlite();

// It is its thread's budget while it lives.
class SqlBudget {
 public:
  // So much needs no grant. It is within what admission expects of any request that waits.
  static constexpr std::size_t kAllowance = 512 << 10;

  // `used` is the session's count, which goes on from run to run.
  SqlBudget(const bridge::SqlCall& call, std::size_t& used);
  SqlBudget(const SqlBudget&) = delete;
  SqlBudget& operator=(const SqlBudget&) = delete;
  ~SqlBudget();

  // It asks the call's supervisor for what it lacks, and so may wait.
  bool take(std::size_t bytes);
  void give(std::size_t bytes);

 private:
  const bridge::SqlSupervisor* const supervisor_;
  std::size_t room_;
  std::size_t& used_;
  std::size_t least_refused_ = SIZE_MAX;
};

}  // namespace wherry::spin
