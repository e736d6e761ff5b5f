// The cgroup of one compiler, beneath one that holds all of the node's. A compiler belongs to no pod, since any number
// of them may want its result.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "compile/queue.h"
#include "jail/cgroup/cgroup.h"

namespace wherry {

std::uint64_t memory_share(const Options& options);

class CompilerCgroup {
 public:
  // Throws if the node lets it make no cgroup. A limit that the node lacks is added to `warnings`.
  CompilerCgroup(const std::string& key, const Options& options, std::vector<std::string>& warnings);
  CompilerCgroup(const CompilerCgroup&) = delete;
  CompilerCgroup& operator=(const CompilerCgroup&) = delete;
  ~CompilerCgroup() { remove(key_); }

  // Also for that of a job that was killed.
  static void remove(const std::string& key);

  const Cgroup& files() const { return own_; }

  // Sets this compiler's weight among the others, and the weight of them all against the node's pods.
  void weigh(Priority priority, bool is_node_hurried);

  // Whether the compilers together are near `compile_memory`.
  bool is_crowded() const;

 private:
  std::string key_;
  std::uint64_t total_memory_;
  Cgroup all_;
  Cgroup own_;
  std::optional<Priority> priority_;
  std::optional<bool> is_node_hurried_;
};

}  // namespace wherry
