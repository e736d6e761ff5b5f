#include "shim/children.h"

#include <malloc.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

#include <array>
#include <asio/post.hpp>
#include <csignal>

#include "sys/fail.h"
#include "sys/files.h"
#include "sys/logger.h"
#include "sys/workers.h"

namespace wherry {
namespace {

// Also when reaping would fail, so that it does.
bool can_reap(const Process& process) {
  siginfo_t ended{};
  return ::waitid(P_PIDFD, process.pidfd(), &ended, WEXITED | WNOHANG | WNOWAIT) != 0 || ended.si_pid != 0;
}

}  // namespace

Children::Children(Loop& loop) : loop_(loop), child_ended_(loop) {
  check(::prctl(PR_SET_CHILD_SUBREAPER, 1), "become a subreaper");
  sigset_t child_ended{};
  ::sigaddset(&child_ended, SIGCHLD);
  ::sigprocmask(SIG_BLOCK, &child_ended, nullptr);
  detach(loop, watch_exits(Fd(check(::signalfd(-1, &child_ended, SFD_CLOEXEC), "create a signalfd"))));
}

Async<> Children::offload(const std::string& container, const TraceContext& trace, std::function<void()> job) {
  std::exception_ptr failure;
  bool done = false;
  Condition finished(loop_);
  run_on_worker([&] {
    set_log_subject(container);
    set_trace_context(trace);
    try {
      job();
    } catch (...) {
      failure = std::current_exception();
    }
    asio::post(loop_, [&] {
      done = true;
      finished.notify();
    });
  });
  ++jobs_;
  co_await finished.until([&] { return done; });
  if (--jobs_ == 0) asio::post(loop_, [this] { collect_strays(); });
  if (!std::exchange(trim_pending_, true)) detach(loop_, trim_soon());
  if (failure) std::rethrow_exception(failure);
}

// A job leaves freed memory behind. Returning it at once would only have the next job fault it in again.
Async<> Children::trim_soon() {
  co_await sleep_for(loop_, std::chrono::milliseconds(200));
  trim_pending_ = false;
  ::malloc_trim(0);
}

Async<> Children::watch_exits(Fd signals) {
  Stream stream(loop_, std::move(signals));
  std::array<char, sizeof(signalfd_siginfo)> signal{};
  for (bool open = true; open;) {
    open = co_await stream.read_exactly(signal);
    child_ended_.notify();
    collect_strays();
  }
}

void Children::collect_strays() {
  while (jobs_ == 0) {
    siginfo_t ended{};
    // One that has an owner hides those behind it, until the owner reaps it and calls this again.
    if (::waitid(P_ALL, 0, &ended, WEXITED | WNOHANG | WNOWAIT) != 0 || ended.si_pid == 0 ||
        owned_.contains(ended.si_pid))
      return;
    ::waitid(P_PID, ended.si_pid, &ended, WEXITED);
  }
}

Child::Child(Children& children, Process process) : children_(children), process_(std::move(process)) {
  if (running()) children_.owned_.insert(process_.pid());
}

Child::~Child() {
  if (running()) children_.owned_.erase(process_.pid());
}

// Watching the pidfd would take a descriptor and room in the poll set. Either can run out, and the exit would be lost.
Async<ExitStatus> Child::exit() {
  co_await children_.child_ended_.until([this] { return can_reap(process_); });
  const ExitStatus status = process_.reap();
  children_.owned_.erase(process_.pid());
  children_.collect_strays();
  co_return status;
}

}  // namespace wherry
