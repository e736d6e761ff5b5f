// Child processes, held by pidfd so that a signal can never reach a stranger with a recycled id.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "sys/deadline.h"
#include "wherry/fd.h"

namespace wherry {

struct ExitStatus {
  int code = 0;
  int signal = 0;

  // The shell's convention, which containerd shares.
  int number() const { return signal != 0 ? 128 + signal : code; }
  std::string describe() const;
};

// Empty when there is no such process.
Fd try_open_process(pid_t pid);
void send_signal(int pidfd, int number);
using SignalSender = void (*)(int pidfd, int number);

// Whoever holds a Process reaps it. Dropping one that was not reaped kills and reaps it.
class Process {
 public:
  Process() = default;
  Process(pid_t pid, Fd pidfd) : pid_(pid), pidfd_(std::move(pidfd)) {}
  Process(Process&&) noexcept = default;
  Process& operator=(Process&& other) noexcept;
  ~Process();

  // For a descendant that was handed to this process as its subreaper.
  static Process adopt(pid_t pid);

  pid_t pid() const { return pid_; }
  int pidfd() const { return pidfd_.get(); }  // Readable once the process has ended.
  explicit operator bool() const { return static_cast<bool>(pidfd_); }

  void signal(int number) const;
  ExitStatus reap();

  // Lets the process run on; some subreaper will collect it.
  void abandon() { pidfd_.reset(); }

 private:
  pid_t pid_ = 0;
  Fd pidfd_;
};

struct Command {
  std::vector<std::string> args;
  std::vector<std::string> env{};
  std::string path{};      // The executable, when it is not args[0]. PATH is not searched.
  int executable_fd = -1;  // Takes the place of a path.
  std::vector<int>
      fds{};  // Become the child's 0, 1, 2 and so on. -1, or a missing one of the first three, is /dev/null.
  std::string cwd{};
  std::uint64_t clone_flags = 0;
  int cgroup_fd = -1;       // A v2 cgroup to start in.
  Clock::duration grace{};  // For run(): how long the command may still take once it is cancelled.
};

// The child leads a new session, with default signal handling and no descriptors but `fds`.
Process spawn(const Command& command);

// A child that only sits in new namespaces, for a minute at most.
Process hold_namespaces(std::uint64_t clone_flags);

// Lets this process open as many descriptors as it may. Children keep the old limit. Call before starting threads.
void raise_descriptor_limit();

struct RunResult {
  ExitStatus status;
  std::string output;  // The start of what it wrote to stdout and stderr, unless `fds` redirects them.
};

// Runs a command to its end. Past the deadline it is killed with its process group, and that is an error.
RunResult run(Command command, Deadline deadline, const Cancellation* cancellation = nullptr);

std::vector<std::string> own_environment();
std::optional<std::string> environment_value(const char* name);

// Searches this process's PATH, unless the name has a slash.
std::optional<std::string> find_executable(const std::string& name);

}  // namespace wherry
