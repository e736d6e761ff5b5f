#include "cache/job_files.h"

#include <algorithm>

#include "sys/deadline.h"
#include "sys/files.h"
#include "sys/sha256.h"
#include "sys/text.h"

namespace wherry {
namespace {

constexpr std::size_t kKeySize = 32;

std::string path_of(std::string_view name) { return text("{}/compiles/{}", run_folder(), name); }

}  // namespace

std::chrono::milliseconds record_time() {
  return std::chrono::duration_cast<std::chrono::milliseconds>(Clock::now().time_since_epoch());
}

JobFiles::JobFiles(const std::string& entry, const Options& options)
    : key_(sha256(text("{} {} {} {} {}", entry, quote(options.cache_dir), options.compile_jobs,
                       options.compile_memory.bytes, options.compile_timeout.count()))
               .substr(0, kKeySize)) {}

std::vector<JobFiles> JobFiles::all() {
  std::vector<JobFiles> jobs;
  const Fd folder = open_if_exists(AT_FDCWD, path_of(""), O_RDONLY | O_DIRECTORY);
  for (auto& name : folder ? list_dir(folder.get()) : std::vector<std::string>()) {
    if (name.size() == kKeySize) jobs.emplace_back(std::move(name));
  }
  return jobs;
}

std::string JobFiles::socket() const { return path_of(key_ + ".socket"); }

// Far above the bytes of the queue.
std::uint64_t JobFiles::lock_byte() const {
  return (std::uint64_t{1} << 60) | std::stoull(key_.substr(0, 15), nullptr, 16);
}

bool JobFiles::try_lock(const CompileLocks& locks) const {
  make_dirs(path_of(""), 0700);
  return locks.try_lock(lock_byte());
}

bool JobFiles::is_locked(const CompileLocks& locks) const { return locks.do_others_hold(lock_byte()); }

std::optional<pb::JobRecord> JobFiles::record() const {
  const auto bytes = read_if_exists(AT_FDCWD, path_of(key_));
  if (pb::JobRecord record; bytes && record.ParseFromString(*bytes)) return record;
  return std::nullopt;
}

void JobFiles::write(const pb::JobRecord& record) const {
  publish_file(path_of(key_), record.SerializeAsString(), 0600);
}

void JobFiles::remove() const {
  ::unlink(socket().c_str());
  ::unlink(path_of(key_).c_str());
}

void JobFiles::remove_unless_under_way() const {
  if (const CompileLocks locks; try_lock(locks)) remove();
}

bool is_backing_off(const pb::JobRecord& record) { return std::cmp_greater(record.retry_ms(), record_time().count()); }

std::vector<pb::JobRecord> current_jobs() {
  std::vector<pb::JobRecord> records;
  for (const JobFiles& job : JobFiles::all()) {
    auto record = job.record();
    if (!record) continue;
    const bool has_ended = record->state() == pb::JobRecord::FAILED || record->state() == pb::JobRecord::UNSTORED;
    if (has_ended ? is_backing_off(*record) : job.is_locked(CompileLocks())) records.push_back(std::move(*record));
  }
  std::ranges::sort(records, {}, &pb::JobRecord::since_ms);
  return records;
}

}  // namespace wherry
