#include "jail/threads.h"

#include <sys/eventfd.h>
#include <sys/syscall.h>

#include <array>
#include <atomic>
#include <csignal>

#include "sys/deadline.h"
#include "sys/fail.h"
#include "sys/files.h"

namespace wherry {
namespace {

// The signal with which the C library itself changes every thread's user. It lets no thread block this one.
constexpr int kUnblockableSignal = 33;
constexpr int kMaxPasses = 100;

// The handler's mailbox. One thread is asked at a time.
const Privileges* requested = nullptr;
Privileges::Failure answer;
std::atomic<bool> answered;
int answer_event = -1;

void on_request(int /*signal*/) {
  const int saved = errno;
  answer = requested->drop_in_this_thread();
  answered = true;
  ::eventfd_write(answer_event, 1);
  errno = saved;
}

// The C library refuses to set a handler for its own signal, so one is set for another and copied over.
class BorrowedSignal {
 public:
  BorrowedSignal() {
    struct sigaction action{};
    struct sigaction original{};
    action.sa_handler = on_request;
    action.sa_flags = SA_RESTART | SA_ONSTACK;
    KernelAction ours{};
    check(::sigaction(SIGRTMAX, &action, &original), "set a signal handler");
    exchange(SIGRTMAX, nullptr, &ours);
    ::sigaction(SIGRTMAX, &original, nullptr);
    check(exchange(kUnblockableSignal, &ours, &theirs_), "set a signal handler");
  }
  BorrowedSignal(const BorrowedSignal&) = delete;
  BorrowedSignal& operator=(const BorrowedSignal&) = delete;
  ~BorrowedSignal() { exchange(kUnblockableSignal, &theirs_, nullptr); }

 private:
  using KernelAction = std::array<std::uint64_t, 8>;

  static long exchange(int signal, const KernelAction* next, KernelAction* previous) {
    return ::syscall(SYS_rt_sigaction, signal, next, previous, sizeof(std::uint64_t));
  }

  KernelAction theirs_{};
};

struct Thread {
  pid_t id;  // In this process's PID namespace.
  std::string confinement;
};

Thread describe(const std::string& status) {
  Thread thread{parse_number<pid_t>(split(status_field(status, "NSpid"), '\t').back()).value_or(0), {}};
  for (const char* field : {"Uid", "Gid", "Groups", "CapInh", "CapPrm", "CapEff", "CapBnd", "CapAmb", "NoNewPrivs",
                            "Seccomp", "Seccomp_filters"}) {
    thread.confinement += text("{}\n", status_field(status, field));
  }
  return thread;
}

Thread this_thread(int proc) {
  return describe(read_all(open_at(proc, "thread-self/status", O_RDONLY).get(), "a thread's status"));
}

std::vector<Thread> all_threads(int tasks) {
  std::vector<Thread> threads;
  for (const auto& name : list_dir(tasks)) {
    try {
      threads.push_back(describe(read_all(open_at(tasks, name + "/status", O_RDONLY).get(), "a thread's status")));
    } catch (const Error&) {
      if (::faccessat(tasks, name.c_str(), F_OK, 0) == 0) throw;  // Otherwise it has ended.
    }
  }
  return threads;
}

void drop_in(pid_t thread) {
  answered = false;
  const Deadline deadline = after(std::chrono::seconds(10));
  for (int signal = kUnblockableSignal; !answered; signal = 0) {
    if (::tgkill(::getpid(), thread, signal) != 0) return;  // It has ended.
    if (Clock::now() > deadline) fail(Code::Internal, "a thread that a plugin started cannot be confined");
    if (eventfd_t count = 0; wait_readable(answer_event, after(std::chrono::milliseconds(1)))) {
      ::eventfd_read(answer_event, &count);
    }
  }
  answer.throw_if_any();
}

// A thread that is not yet confined can start more, so this goes on until a pass finds none.
void drop_in_other_threads(const Privileges& privileges, int proc, int tasks, std::set<pid_t> asked) {
  const BorrowedSignal signal;
  // It is never closed, since a handler may still be about to write to it when its answer has been seen.
  answer_event = check(::eventfd(0, EFD_CLOEXEC), "create an eventfd");
  requested = &privileges;
  const Thread self = this_thread(proc);
  asked.insert(self.id);
  for (int pass = 0; pass < kMaxPasses; ++pass) {
    const std::size_t before = asked.size();
    for (const auto& thread : all_threads(tasks)) {
      if (thread.confinement == self.confinement && asked.insert(thread.id).second) drop_in(thread.id);
    }
    if (asked.size() == before) return;
  }
}

}  // namespace

void drop_in_all_threads(const Privileges& privileges, int proc, const std::set<pid_t>& confined) {
  const Fd tasks = open_at(proc, "self/task", O_RDONLY | O_DIRECTORY);
  // The folder has a link for each thread, besides the usual two.
  const bool has_foreign_threads = stat_of(tasks.get()).st_nlink - 2 != confined.size() + 1;
  // This thread goes last, since its label might not let it signal the others.
  if (has_foreign_threads) drop_in_other_threads(privileges, proc, tasks.get(), confined);
  privileges.drop_in_this_thread().throw_if_any();
  if (!has_foreign_threads) return;
  const Thread self = this_thread(proc);
  for (const auto& thread : all_threads(tasks.get())) {
    if (thread.confinement != self.confinement)
      fail(Code::Internal, "a thread that a plugin started escaped confinement");
  }
}

}  // namespace wherry
