#include "sql_session.h"

#include <algorithm>

#include "../../wasmtime/lend.h"
#include "wherry/error.h"

namespace wherry::spin {
namespace {

using bridge::SqlProgress;

// With these pauses, a statement waits about as long for a lock as in Spin: five seconds.
constexpr std::uint32_t kMostLockouts = 300;

bridge::Milliseconds pause_after(std::uint32_t lockouts) { return 1U << std::min(lockouts, 4U); }

}  // namespace

SqlSession::~SqlSession() {
  if (connection_) database_.give_back(std::move(connection_));
}

bridge::SqlOutcome SqlSession::execute(const bridge::SqlCall& call) noexcept {
  SqlProgress progress = SqlProgress::Failed;
  try {
    progress = attempt(call);
  } catch (const Error& error) {
    if (error.code() == Code::Unavailable) {
      progress = SqlProgress::Locked;  // While it was connecting.
    } else {
      call.cause(bridge::lend_text(error.what()));
    }
  }
  if (progress == SqlProgress::Locked && call.lockouts >= kMostLockouts) {
    call.cause(bridge::lend_text("database is locked"));
    progress = SqlProgress::Failed;
  }
  return {.progress = progress,
          .pause = pause_after(call.lockouts),
          .last_insert_rowid = connection_ ? connection_->last_insert_rowid() : 0,
          .changes = static_cast<std::uint64_t>(connection_ ? connection_->changes() : 0),
          .held = held_ - std::min(held_, SqlBudget::kAllowance)};
}

SqlProgress SqlSession::attempt(const bridge::SqlCall& call) {
  if (!connection_) connection_ = database_.take_idle();
  if (!connection_ && call.supervisor == nullptr) return SqlProgress::WouldWait;
  if (!connection_) connection_ = database_.connect();
  SqlBudget budget(call, held_);
  return connection_->run(call, budget);
}

}  // namespace wherry::spin
