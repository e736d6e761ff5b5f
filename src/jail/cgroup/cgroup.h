// A container's cgroup: one folder under v2, one in each hierarchy under v1. The object holds only paths, so any thread
// may use it, and reading from a cgroup that is gone finds nothing.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "sys/process.h"

namespace wherry {

class Cgroup {
 public:
  // An absolute `path` starts at each hierarchy's root, and a relative one at this process's cgroup.
  explicit Cgroup(const std::string& path);
  static const Cgroup& own();
  static Cgroup of_process(pid_t pid);

  // Moves this process to the existing cgroup at `path` from the root. own() stays what it was.
  static void join(const std::string& path);

  bool is_v2() const { return v2_; }

  // Under v1, unset when the controller is not mounted.
  std::optional<std::string> folder(std::string_view controller) const;

  // A file's name starts with its controller's.
  std::optional<std::string> read(std::string_view file) const;

  void create() const;
  void remove() const;

  // How a new process gets in: it starts in the v2 folder, which this creates, and writes 0 to each v1 file.
  Fd open_v2() const;
  std::vector<std::string> v1_task_files() const;

  // These include the cgroups beneath.
  std::vector<pid_t> processes() const;
  void signal_all(int signal, SignalSender send) const;
  void kill_and_wait() const;
  void set_frozen(bool frozen) const;

  std::uint64_t oom_kills() const;

 private:
  struct Hierarchy {
    std::string controllers;  // As in /proc/PID/cgroup; empty for v2.
    std::string root;
    std::string path;
  };

  Cgroup() = default;
  static Cgroup from_membership(const std::string& file);

  bool request_freeze(bool frozen) const;

  bool v2_ = false;
  std::vector<Hierarchy> hierarchies_;
};

// Unset when the cgroup is gone, or this kernel lacks the file or refuses to fill it.
std::optional<std::string> read_cgroup_file(int folder, const std::string& path);

// The number after `key` in a file of `KEY NUMBER` lines.
std::uint64_t keyed_value(std::string_view lines, std::string_view key);

}  // namespace wherry
