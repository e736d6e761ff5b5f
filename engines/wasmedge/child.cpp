#include "child.h"

#include <fcntl.h>
#include <grp.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstring>

#include "files.h"
#include "wherry/blob.h"
#include "wherry/error.h"

namespace wherry::wasmedge {
namespace {

constexpr int kAnswerFd = 3;

// An answer is one byte, which is kSuccess or an Error's code, and then the text.
constexpr char kSuccess = 0;

[[noreturn]] void answer(int fd, const std::function<std::string()>& work) {
  ::dup2(fd, kAnswerFd);
  ::closefrom(kAnswerFd + 1);
  const int null = ::open("/dev/null", O_RDWR);
  for (const int standard : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) ::dup2(null, standard);
  std::string text;
  try {
    text = kSuccess + work();
  } catch (const Error& error) {
    text = static_cast<char>(error.code()) + std::string(error.what());
  } catch (const std::exception& error) {
    text = static_cast<char>(Code::Internal) + std::string(error.what());
  }
  ::_exit(::write(kAnswerFd, text.data(), text.size()) == static_cast<ssize_t>(text.size()) ? 0 : 1);
}

}  // namespace

std::string in_child(const std::string& operation, const std::function<std::string()>& work) {
  const int fd = ::memfd_create("answer", MFD_CLOEXEC);
  check_call(fd, operation);
  const Blob owner(fd, 0);
  const pid_t child = ::fork();
  check_call(child, operation + ": fork");
  if (child == 0) answer(fd, work);

  int status = 0;
  check_call(TEMP_FAILURE_RETRY(::waitpid(child, &status, 0)), operation + ": wait");
  if (WIFSIGNALED(status)) {
    const bool killed = WTERMSIG(status) == SIGKILL;
    throw Error(killed ? Code::ResourceExhausted : Code::InvalidArgument,
                operation + ": " + (killed ? "killed, probably at the memory limit" : ::sigdescr_np(WTERMSIG(status))));
  }
  const std::string text = contents_of(owner.path());
  if (status != 0 || text.empty()) {
    throw Error(Code::Internal, operation + ": exited with " + std::to_string(WEXITSTATUS(status)));
  }
  if (text.front() != kSuccess) throw Error(static_cast<Code>(text.front()), text.substr(1));
  return text.substr(1);
}

void drop_privileges() {
  constexpr uid_t kNobody = 65534;
  check_call(::chroot("/proc/self/fdinfo"), "leave the host's root");
  check_call(::chdir("/"), "leave the working directory");
  // A user namespace may not map nobody, but its root is no privileged user of the host either.
  if (::setresgid(kNobody, kNobody, kNobody) != 0 && errno == EINVAL) return;
  check_call(::setgroups(0, nullptr), "drop groups");
  check_call(::setresuid(kNobody, kNobody, kNobody), "become nobody");
}

}  // namespace wherry::wasmedge
