// What the node knows of a compile job: its lock, the socket that its callers connect to, and its record. Only the
// holder of the lock changes the files. The record of a failure outlives the job, so that the failure is not repeated
// at once.
#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <vector>

#include "cache/locks.h"
#include "compile.pb.h"
#include "wherry/options.h"

namespace wherry {

// The clock of a record's times.
std::chrono::milliseconds record_time();

class JobFiles {
 public:
  explicit JobFiles(std::string key) : key_(std::move(key)) {}

  // Under other limits a compile may succeed, so those make another job.
  JobFiles(const std::string& entry, const Options& options);

  static std::vector<JobFiles> all();

  const std::string& key() const { return key_; }
  std::string socket() const;

  bool try_lock(const CompileLocks& locks) const;
  bool is_locked(const CompileLocks& locks) const;

  std::optional<pb::JobRecord> record() const;
  void write(const pb::JobRecord& record) const;
  void remove() const;
  void remove_unless_under_way() const;  // It takes the lock itself.

 private:
  std::uint64_t lock_byte() const;

  std::string key_;
};

// Whether the job has ended badly, and must not yet be started again.
bool is_backing_off(const pb::JobRecord& record);

// The jobs that are under way or backing off, oldest first.
std::vector<pb::JobRecord> current_jobs();

}  // namespace wherry
