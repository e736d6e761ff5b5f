#include "compile/compiler_cgroup.h"

#include <thread>

#include "jail/cgroup/limits.h"
#include "sys/files.h"
#include "sys/text.h"

namespace wherry {
namespace {

constexpr const char* kAllCompilers = "/wherry-compilers";

// In CPU shares, of which a pod has 1,024 for each CPU that it requests.
constexpr std::int64_t kHurriedShares = 1024;
constexpr std::int64_t kLeisurelyShares = 102;

std::int64_t shares_of(Priority priority) {
  if (priority == Priority::Background) return 2;
  return priority == Priority::Waited ? 1024 : 32768;
}

// Returns why it could not be set. A node that lacks a controller must still compile, under the process's own limits.
template <typename Field, typename Value>
std::optional<std::string> try_limit(const Cgroup& cgroup, Field Resources::* field, const Value& value,
                                     Resources resources = {}) {
  resources.*field = value;
  try {
    apply_limits(cgroup, resources);
    return std::nullopt;
  } catch (const Error& error) {
    return error.what();
  }
}

std::uint64_t memory_limit_of(const Cgroup& cgroup) {
  const auto limit = cgroup.read(cgroup.is_v2() ? "memory.max" : "memory.limit_in_bytes");
  return parse_number<std::uint64_t>(trim(limit.value_or(""))).value_or(0);
}

}  // namespace

std::uint64_t memory_share(const Options& options) { return options.compile_memory.bytes / options.compile_jobs; }

CompilerCgroup::CompilerCgroup(const std::string& key, const Options& options, std::vector<std::string>& warnings)
    : key_(key),
      total_memory_(options.compile_memory.bytes),
      all_(kAllCompilers),
      own_(text("{}/{}", kAllCompilers, key)) {
  own_.create();
  // Runtimes may disagree about the total, and lowering it would kill the compilers that are running.
  if (all_.processes().empty() || total_memory_ > memory_limit_of(all_)) {
    try_limit(all_, &Resources::memory_limit, total_memory_);
  }

  const std::uint64_t threads = 64 + (4 * std::uint64_t{std::thread::hardware_concurrency()});
  Resources memory;
  memory.memory_limit = memory_share(options);
  for (const auto& failure :
       {try_limit(own_, &Resources::memory_limit, memory.memory_limit), try_limit(own_, &Resources::pids, threads)}) {
    if (failure) warnings.push_back("the compiler's cgroup lacks a limit: " + *failure);
  }
  try_limit(own_, &Resources::memory_and_swap, memory.memory_limit, memory);
  // It stays off the CPUs that containerd is kept from.
  try_limit(own_, &Resources::cpus, std::string(status_field(read_file("/proc/self/status"), "Cpus_allowed_list")));
}

void CompilerCgroup::remove(const std::string& key) {
  try {
    Cgroup(text("{}/{}", kAllCompilers, key)).remove();
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): it is empty and harmless, and the same job would reuse it.
  }
}

void CompilerCgroup::weigh(Priority priority, bool is_node_hurried) {
  if (std::exchange(priority_, priority) != priority) try_limit(own_, &Resources::cpu_shares, shares_of(priority));
  // A hurried job says so each time, since one that has yet to notice it may have written in between.
  if (std::exchange(is_node_hurried_, is_node_hurried) != is_node_hurried || priority != Priority::Background) {
    try_limit(all_, &Resources::cpu_shares, is_node_hurried ? kHurriedShares : kLeisurelyShares);
  }
}

bool CompilerCgroup::is_crowded() const {
  // Cached files do not count, since the kernel takes those back first.
  const std::string stat = all_.read("memory.stat").value_or("");
  const std::uint64_t held = all_.is_v2() ? keyed_value(stat, "anon") + keyed_value(stat, "shmem")
                                          : keyed_value(stat, "total_rss") + keyed_value(stat, "total_shmem");
  return held > total_memory_ / 4 * 3;
}

}  // namespace wherry
