#include "jail/signals.h"

#include <sys/eventfd.h>
#include <unistd.h>

#include <atomic>
#include <csignal>

#include "sys/fail.h"
#include "wherry/runtime_context.h"

namespace wherry {
namespace {

// Set while the next SIGTERM or SIGINT is the engine's to deal with.
std::atomic<int> termination_event{-1};

void on_signal(int signal) {
  const int event = signal == SIGTERM || signal == SIGINT ? termination_event.exchange(-1) : -1;
  if (event < 0) ::_exit(128 + signal);
  const int saved = errno;
  ::eventfd_write(event, 1);
  errno = saved;
}

void handle(int signal, void (*handler)(int), int flags = 0) {
  struct sigaction action{};
  action.sa_handler = handler;
  action.sa_flags = SA_RESTART | SA_ONSTACK | flags;
  check(::sigaction(signal, &action, nullptr), "handle signal {}", signal);
}

}  // namespace

void exit_on_signals() {
  for (const int signal :
       {SIGHUP, SIGINT, SIGQUIT, SIGABRT, SIGUSR1, SIGUSR2, SIGALRM, SIGTERM, SIGXCPU, SIGXFSZ, SIGPWR}) {
    handle(signal, on_signal);
  }
}

int defer_termination() {
  static const int event = termination_event = check(::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), "create an eventfd");
  return event;
}

void prepare_pause() {
  for (const int signal : {SIGTERM, SIGINT}) handle(signal, [](int /*signal*/) { ::_exit(0); });
  // As with any first process, nothing else that the pod sends may end it.
  for (const int signal : {SIGHUP, SIGQUIT, SIGABRT, SIGUSR1, SIGUSR2, SIGALRM, SIGXCPU, SIGXFSZ, SIGPWR})
    handle(signal, SIG_IGN);
}

void run_pause() {
  // With this the kernel reaps the orphans.
  handle(SIGCHLD, SIG_IGN, SA_NOCLDWAIT);
  for (;;) ::pause();
}

}  // namespace wherry
