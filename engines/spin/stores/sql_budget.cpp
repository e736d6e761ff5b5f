#include "sql_budget.h"

#include <sqlite3.h>

#include <algorithm>
#include <mutex>
#include <string>

#include "wherry/error.h"

namespace wherry::spin {
namespace {

// Even without a memory limit, as a guest's own memory has an end.
constexpr std::size_t kMostRoom = std::size_t{2} << 30;

sqlite3_mem_methods usual_memory;
sqlite3_mutex_methods usual_mutexes;

thread_local SqlBudget* thread_budget = nullptr;
thread_local int mutexes_held = 0;

// A budget may wait for the server's thread, which may be waiting for one of SQLite's mutexes. Those guard only what
// connections share: a few small records, and a database in memory, which has its own limit.
SqlBudget* budget() { return mutexes_held == 0 ? thread_budget : nullptr; }

void* reallocate(void* block, int size) {
  SqlBudget* const payer = budget();
  if (payer != nullptr && !payer->take(size)) return nullptr;
  const int before = block != nullptr ? usual_memory.xSize(block) : 0;
  void* const moved = block != nullptr ? usual_memory.xRealloc(block, size) : usual_memory.xMalloc(size);
  if (payer != nullptr) payer->give(moved != nullptr ? before : size);
  return moved;
}

void release(void* block) {
  if (SqlBudget* const payer = budget()) payer->give(usual_memory.xSize(block));
  usual_memory.xFree(block);
}

void require(int status) {
  if (status != SQLITE_OK) throw Error(Code::Internal, std::string("set up SQLite: ") + sqlite3_errstr(status));
}

void install() {
  // SQLite chooses its methods when it starts, and lets them be changed only while it is stopped.
  require(sqlite3_initialize());
  require(sqlite3_shutdown());
  require(sqlite3_config(SQLITE_CONFIG_GETMALLOC, &usual_memory));
  require(sqlite3_config(SQLITE_CONFIG_GETMUTEX, &usual_mutexes));

  sqlite3_mem_methods memory = usual_memory;
  memory.xMalloc = [](int size) { return reallocate(nullptr, usual_memory.xRoundup(size)); };
  memory.xRealloc = reallocate;
  memory.xFree = release;
  require(sqlite3_config(SQLITE_CONFIG_MALLOC, &memory));

  sqlite3_mutex_methods mutexes = usual_mutexes;
  mutexes.xMutexEnter = [](sqlite3_mutex* mutex) {
    usual_mutexes.xMutexEnter(mutex);
    ++mutexes_held;
  };
  mutexes.xMutexTry = [](sqlite3_mutex* mutex) {
    const int status = usual_mutexes.xMutexTry(mutex);
    if (status == SQLITE_OK) ++mutexes_held;
    return status;
  };
  mutexes.xMutexLeave = [](sqlite3_mutex* mutex) {
    --mutexes_held;
    usual_mutexes.xMutexLeave(mutex);
  };
  require(sqlite3_config(SQLITE_CONFIG_MUTEX, &mutexes));

  // Its own statistics would put every allocation under a mutex.
  require(sqlite3_config(SQLITE_CONFIG_MEMSTATUS, 0));
  require(sqlite3_initialize());
}

}  // namespace

void meter_sqlite() {
  static std::once_flag installed;
  std::call_once(installed, install);
}

// On the guest's own thread nothing large is done, however much room there is.
SqlBudget::SqlBudget(const bridge::SqlCall& call, std::size_t& used)
    : supervisor_(call.supervisor), room_(std::min(call.room, supervisor_ != nullptr ? kMostRoom : used)), used_(used) {
  thread_budget = this;
}

SqlBudget::~SqlBudget() { thread_budget = nullptr; }

bool SqlBudget::take(std::size_t bytes) {
  const std::size_t wanted = used_ + bytes;
  if (wanted > room_ + kAllowance) {
    // With some to spare, since each question is a trip to another thread.
    const std::size_t room = wanted + (wanted / 8);
    const bool may_ask = supervisor_ != nullptr && room < std::min(least_refused_, kMostRoom);
    if (!may_ask || !supervisor_->reserve(supervisor_->object, room)) {
      least_refused_ = std::min(least_refused_, room);
      return false;
    }
    room_ = room;
  }
  used_ = wanted;
  return true;
}

// It may free what an earlier session left in the connection's caches.
void SqlBudget::give(std::size_t bytes) { used_ -= std::min(used_, bytes); }

}  // namespace wherry::spin
