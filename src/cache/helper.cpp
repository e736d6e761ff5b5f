// in_helper, of wherry/system.h.
#include <sys/syscall.h>

#include <csignal>
#include <cstring>

#include "cache/cell.h"
#include "rpc/foreign_error.h"
#include "sys/fail.h"
#include "sys/files.h"
#include "sys/logger.h"
#include "sys/process.h"
#include "wherry/system.h"

namespace wherry {
namespace {

constexpr int kAnswerFd = 3;
constexpr std::uint64_t kScratchSize = 64 << 20;

// An answer is one byte, which is kSuccess or an Error's code, and then the text.
constexpr char kSuccess = 0;

void keep_only_answer(int answer) {
  open_log({}, log_level(), "");
  if (answer != kAnswerFd) ::dup2(answer, kAnswerFd);
  ::closefrom(kAnswerFd + 1);
  for (const int standard : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) ::close(standard);
  for (int standard = 0; standard < kAnswerFd; ++standard) open_file("/dev/null", O_RDWR).release();
}

// An exec prepares its engine in the host's root, which lies outside its mount namespace and so cannot be unmounted.
// Entering the namespace anew leads back to its own root.
void return_to_own_root() { check(::setns(try_open_process(::getpid()).get(), CLONE_NEWNS), "leave the host's root"); }

[[noreturn]] void help(int answer_fd, Confinement confinement, const std::function<std::string()>& work) {
  std::string answer;
  try {
    keep_only_answer(answer_fd);
    // The jail's handlers would make a crash look like an exit.
    for (int signal = 1; signal < NSIG; ++signal) (void)std::signal(signal, SIG_DFL);
    if (confinement == Confinement::Compiler) {
      ::setsid();
      return_to_own_root();
      enter_cell({.scratch_size = kScratchSize, .pipe_to_parent = kAnswerFd});
    }
    answer = kSuccess + work();
  } catch (const std::exception& error) {
    answer = static_cast<char>(code_of(error)) + std::string(error.what());
  } catch (...) {
    ::_exit(1);  // It must not unwind into the parent's code.
  }
  ::_exit(::write(kAnswerFd, answer.data(), answer.size()) == std::ssize(answer) ? 0 : 1);
}

// fork() cannot make a PID namespace. With one thread, the C library holds no lock that it would have to reset.
pid_t fork_helper(Confinement confinement) {
  if (confinement == Confinement::None) return ::fork();
  return static_cast<pid_t>(::syscall(SYS_clone, kCellNamespaces | SIGCHLD, 0, 0, 0, 0));
}

}  // namespace

std::string in_helper(const std::string& operation, Confinement confinement, const std::function<std::string()>& work) {
  Pipe pipe = make_pipe();
  const pid_t pid = fork_helper(confinement);
  if (pid < 0 && errno == EAGAIN) {
    fail(Code::ResourceExhausted, "{}: cannot start a helper process; raise the container's pids limit", operation);
  }
  if (check(pid, "{}: start a helper process", operation) == 0) help(pipe.write.get(), confinement, work);
  Process helper = Process::adopt(pid);
  pipe.write.reset();

  const std::string answer = read_all(pipe.read.get(), operation);
  const ExitStatus status = helper.reap();
  if (status.signal == SIGKILL) fail(Code::ResourceExhausted, "{}: killed, probably at the memory limit", operation);
  if (status.signal != 0) fail(Code::InvalidArgument, "{}: {}", operation, ::strsignal(status.signal));
  if (status.code != 0 || answer.empty()) fail(Code::Internal, "{}: {}", operation, status.describe());
  if (answer.front() != kSuccess) throw foreign_error(static_cast<unsigned char>(answer.front()), answer.substr(1));
  return answer.substr(1);
}

}  // namespace wherry
