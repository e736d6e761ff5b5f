#include "sys/process.h"

#include <linux/sched.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstdlib>
#include <memory>

#include "sys/fail.h"
#include "sys/files.h"

namespace wherry {
namespace {

constexpr std::size_t kKeptOutput = 16 << 10;
constexpr std::size_t kChildStackSize = 64 << 10;

// As vfork does, a child borrows the address space until its exec, which spares copying it.
constexpr int kBorrowMemory = CLONE_VM | CLONE_VFORK;

std::optional<rlimit> inherited_descriptor_limit;

std::vector<char*> pointers_to(const std::vector<std::string>& strings) {
  std::vector<char*> pointers;
  pointers.reserve(strings.size() + 1);
  for (const auto& string : strings) pointers.push_back(const_cast<char*>(string.c_str()));
  pointers.push_back(nullptr);
  return pointers;
}

// All that the child needs, made beforehand: after a fork in a threaded process it may only make system calls.
struct ExecPlan {
  const char* path;
  int executable_fd;
  std::vector<char*> args;
  std::vector<char*> env;
  std::vector<int> fds;
  int error_fd;
  const char* cwd;
};

int exec_child(void* argument) {
  ExecPlan& plan = *static_cast<ExecPlan*>(argument);
  const int count = static_cast<int>(plan.fds.size());
  // Everything first moves out of the way of the numbers about to be filled.
  const auto lift = [count](int& fd) {
    if (fd >= 0 && fd < count) fd = ::fcntl(fd, F_DUPFD_CLOEXEC, count);
  };
  lift(plan.error_fd);
  lift(plan.executable_fd);
  std::ranges::for_each(plan.fds, lift);
  bool ready = ::close_range(0, ~0U, CLOSE_RANGE_CLOEXEC) == 0;
  for (int target = 0; ready && target < count; ++target) ready = ::dup2(plan.fds[target], target) == target;
  if (ready && (*plan.cwd == '\0' || ::chdir(plan.cwd) == 0)) {
    ::setsid();
    if (inherited_descriptor_limit) ::setrlimit(RLIMIT_NOFILE, &*inherited_descriptor_limit);
    (void)::signal(SIGPIPE, SIG_DFL);
    sigset_t none{};
    ::sigprocmask(SIG_SETMASK, &none, nullptr);
    if (plan.executable_fd >= 0) {
      ::execveat(plan.executable_fd, "", plan.args.data(), plan.env.data(), AT_EMPTY_PATH);
    } else {
      ::execve(plan.path, plan.args.data(), plan.env.data());
    }
  }
  const int number = errno;
  [[maybe_unused]] const auto written = ::write(plan.error_fd, &number, sizeof number);
  return 127;
}

// posix_spawn offers no new namespace. The child runs `body` and exits with its result.
pid_t clone_child(int (*body)(void*), void* argument, std::uint64_t flags, int& pidfd) {
#ifdef __SANITIZE_THREAD__
  // A child of this sanitizer's own clone() hangs.
  const long pid = ::syscall(SYS_clone, (flags & ~kBorrowMemory) | CLONE_PIDFD | SIGCHLD, 0, &pidfd, 0, 0);
  if (pid == 0) ::_exit(body(argument));
  return static_cast<pid_t>(pid);
#else
  const auto stack = std::make_unique_for_overwrite<char[]>(kChildStackSize);
  return ::clone(body, stack.get() + kChildStackSize, static_cast<int>(flags) | CLONE_PIDFD | SIGCHLD, argument,
                 &pidfd);
#endif
}

// Moving into a cgroup later would wait for RCU, which takes far longer than this copy of the address space. Only
// clone3 starts a child in one, and glibc has no wrapper that would give it a stack. Other children avoid clone3:
// seccomp profiles forbid it, and hooks start under them.
pid_t fork_into_cgroup(ExecPlan& plan, std::uint64_t flags, int cgroup_fd, int& pidfd) {
  clone_args arguments{};
  arguments.flags = flags | CLONE_PIDFD | CLONE_INTO_CGROUP;
  arguments.pidfd = reinterpret_cast<std::uintptr_t>(&pidfd);
  arguments.exit_signal = SIGCHLD;
  arguments.cgroup = cgroup_fd;
  const auto pid = static_cast<pid_t>(::syscall(SYS_clone3, &arguments, sizeof arguments));
  if (pid == 0) ::_exit(exec_child(&plan));
  return pid;
}

// The parent may be killed at any time, even before this runs.
int sit_still(void* parent) {
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);
  // A parent outside this PID namespace shows as 0.
  if (const pid_t now = ::getppid(); now != 0 && now != *static_cast<pid_t*>(parent)) return 1;
  ::close_range(0, ~0U, 0);
  ::sleep(60);
  return 0;
}

// False once the writers are gone or nothing is waiting.
bool collect_output(int fd, std::string& output) {
  std::array<char, 4096> chunk;
  const auto count = ::read(fd, chunk.data(), chunk.size());
  if (count > 0 && output.size() < kKeptOutput) output.append(chunk.data(), count);
  return count > 0;
}

}  // namespace

std::string ExitStatus::describe() const {
  return signal != 0 ? text("was killed by signal {}", signal) : text("exited with {}", code);
}

Process& Process::operator=(Process&& other) noexcept {
  std::swap(pid_, other.pid_);
  std::swap(pidfd_, other.pidfd_);
  return *this;
}

Process::~Process() {
  if (!pidfd_) return;
  signal(SIGKILL);
  siginfo_t info{};
  TEMP_FAILURE_RETRY(::waitid(P_PIDFD, pidfd_.get(), &info, WEXITED));
}

Fd try_open_process(pid_t pid) { return Fd(::syscall(SYS_pidfd_open, pid, 0)); }

// The only possible failure is that the process has ended, which its owner learns by reaping it.
void send_signal(int pidfd, int number) { ::syscall(SYS_pidfd_send_signal, pidfd, number, nullptr, 0); }

Process Process::adopt(pid_t pid) {
  Fd pidfd = try_open_process(pid);
  check(pidfd.get(), "open process {}", pid);
  return {pid, std::move(pidfd)};
}

void Process::signal(int number) const { send_signal(pidfd_.get(), number); }

ExitStatus Process::reap() {
  siginfo_t info{};
  check(TEMP_FAILURE_RETRY(::waitid(P_PIDFD, pidfd_.get(), &info, WEXITED)), "wait for process {}", pid_);
  pidfd_.reset();
  return info.si_code == CLD_EXITED ? ExitStatus{.code = info.si_status} : ExitStatus{.signal = info.si_status};
}

Process spawn(const Command& command) {
  const std::string& path = command.path.empty() ? command.args.at(0) : command.path;
  Pipe error = make_pipe();
  ExecPlan plan{path.c_str(), command.executable_fd, pointers_to(command.args), pointers_to(command.env),
                command.fds,  error.write.get(),     command.cwd.c_str()};
  const Fd null = open_file("/dev/null", O_RDWR);
  plan.fds.resize(std::max<std::size_t>(plan.fds.size(), 3), -1);
  std::ranges::replace(plan.fds, -1, null.get());

  int pidfd = -1;
  const pid_t pid = command.cgroup_fd >= 0 ? fork_into_cgroup(plan, command.clone_flags, command.cgroup_fd, pidfd)
                                           : clone_child(exec_child, &plan, command.clone_flags | kBorrowMemory, pidfd);
  check(pid, "start {}", path);

  Process child(pid, Fd(pidfd));
  error.write.reset();
  if (int number = 0; TEMP_FAILURE_RETRY(::read(error.read.get(), &number, sizeof number)) > 0) {
    throw_errno(number, text("run {}", path));
  }
  return child;
}

Process hold_namespaces(std::uint64_t clone_flags) {
  int pidfd = -1;
  pid_t parent = ::getpid();
  const pid_t pid = check(clone_child(sit_still, &parent, clone_flags, pidfd), "create a namespace");
  return {pid, Fd(pidfd)};
}

void raise_descriptor_limit() {
  rlimit limit{};
  check(::getrlimit(RLIMIT_NOFILE, &limit), "read the descriptor limit");
  inherited_descriptor_limit = limit;
  limit.rlim_cur = limit.rlim_max;
  ::setrlimit(RLIMIT_NOFILE, &limit);
  // Growing the table waits for RCU once there are threads.
  const Fd high(::fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 511));
}

RunResult run(Command command, Deadline deadline, const Cancellation* cancellation) {
  Pipe pipe = make_pipe();
  set_blocking(pipe.read.get(), false);
  command.fds.resize(std::max<std::size_t>(command.fds.size(), 3), -1);
  std::replace(command.fds.begin() + 1, command.fds.begin() + 3, -1, pipe.write.get());
  Process child = spawn(command);
  pipe.write.reset();

  // The exit ends the wait, not the pipe's end, which a daemon left behind by the command could hold for ever.
  RunResult result;
  std::array<pollfd, 2> events{{{child.pidfd(), POLLIN, 0}, {pipe.read.get(), POLLIN, 0}}};
  try {
    while (events[0].revents == 0) {
      if (Clock::now() >= deadline || !wait_for(events, deadline, cancellation)) {
        fail(Code::DeadlineExceeded, "{} timed out", command.path.empty() ? command.args[0] : command.path);
      }
      if (events[1].revents != 0 && !collect_output(pipe.read.get(), result.output)) events[1].fd = -1;
    }
  } catch (const Error& error) {
    if (error.code() != Code::Cancelled || !wait_readable(child.pidfd(), after(command.grace))) {
      ::kill(-child.pid(), SIGKILL);
      throw;
    }
  }
  while (result.output.size() < kKeptOutput && collect_output(pipe.read.get(), result.output)) {
  }
  result.status = child.reap();
  return result;
}

std::vector<std::string> own_environment() {
  std::vector<std::string> entries;
  for (char* const* entry = environ; *entry != nullptr; ++entry) entries.emplace_back(*entry);
  return entries;
}

std::optional<std::string> environment_value(const char* name) {
  const char* value = std::getenv(name);
  if (value == nullptr || *value == '\0') return std::nullopt;
  return value;
}

std::optional<std::string> find_executable(const std::string& name) {
  if (name.find('/') != std::string::npos)
    return ::access(name.c_str(), X_OK) == 0 ? std::optional(name) : std::nullopt;
  const std::string search_path =
      environment_value("PATH").value_or("/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin");
  for (const auto folder : split(search_path, ':')) {
    if (auto found = find_executable(text("{}/{}", folder, name))) return found;
  }
  return std::nullopt;
}

}  // namespace wherry
