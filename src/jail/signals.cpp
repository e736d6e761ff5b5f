#include "jail/signals.h"

#include <sys/eventfd.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <csignal>
#include <span>
#include <vector>

#include "sys/fail.h"
#include "sys/process.h"
#include "wherry/runtime_context.h"

namespace wherry {
namespace {

// Engines catch these to turn a guest's faults into traps, and cannot tell one that was sent from a real one.
constexpr std::array kFaults{SIGILL, SIGBUS, SIGFPE, SIGSEGV};

// These do not end an ordinary process, or cannot be caught.
constexpr std::array kLeftAlone{SIGKILL, SIGSTOP, SIGTSTP, SIGTTIN, SIGTTOU, SIGCONT, SIGCHLD, SIGURG, SIGWINCH};

// Carries the number of a signal that would not reach our handler. Neither the kernel nor an engine has a use for it.
constexpr int kCarrier = SIGSTKFLT;

// Set while the next SIGTERM or SIGINT is the engine's to deal with.
std::atomic<int> termination_event{-1};

bool is_among(int signal, std::span<const int> signals) { return std::ranges::find(signals, signal) != signals.end(); }

// The C library keeps the first real-time signals for itself, and SIGPIPE is ignored so that a write fails instead.
bool is_reserved(int signal) { return signal == SIGPIPE || (signal > SIGSYS && signal < SIGRTMIN); }

bool needs_carrier(int signal) { return is_among(signal, kFaults) || is_reserved(signal); }

void on_signal(int signal, siginfo_t* info, void* /*context*/) {
  // A crash of this process's own. It recurs on return, and the kernel then logs it and dumps core as usual.
  if (is_among(signal, kFaults) && info->si_code > 0) {
    (void)std::signal(signal, SIG_DFL);
    return;
  }
  if (signal == kCarrier && info->si_code == SI_QUEUE && needs_carrier(info->si_value.sival_int))
    signal = info->si_value.sival_int;

  const int event = signal == SIGTERM || signal == SIGINT ? termination_event.exchange(-1) : -1;
  if (event < 0) ::_exit(128 + signal);
  const int saved = errno;
  ::eventfd_write(event, 1);
  errno = saved;
}

void install(int signal, struct sigaction action) {
  action.sa_flags |= SA_RESTART | SA_ONSTACK;
  check(::sigaction(signal, &action, nullptr), "handle signal {}", signal);
}

void handle(int signal, void (*handler)(int), int flags = 0) {
  struct sigaction action{};
  action.sa_handler = handler;
  action.sa_flags = flags;
  install(signal, action);
}

// Those that end an ordinary process, and that this one may handle.
std::vector<int> fatal_signals() {
  std::vector<int> signals;
  for (int signal = 1; signal <= SIGRTMAX; ++signal) {
    if (!is_among(signal, kLeftAlone) && !is_reserved(signal)) signals.push_back(signal);
  }
  return signals;
}

}  // namespace

void exit_on_signals() {
  struct sigaction action{};
  action.sa_sigaction = on_signal;
  action.sa_flags = SA_SIGINFO;
  for (const int signal : fatal_signals()) install(signal, action);
}

void signal_jail(int pidfd, int number) {
  if (!needs_carrier(number)) return send_signal(pidfd, number);
  siginfo_t info{};
  info.si_signo = kCarrier;
  info.si_code = SI_QUEUE;
  info.si_value.sival_int = number;
  ::syscall(SYS_pidfd_send_signal, pidfd, kCarrier, &info, 0);
}

int defer_termination() {
  static const int event = termination_event = check(::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), "create an eventfd");
  return event;
}

void prepare_pause() {
  for (const int signal : fatal_signals()) {
    if (signal == SIGTERM || signal == SIGINT) {
      handle(signal, [](int /*signal*/) { ::_exit(0); });
    } else {
      // As with any first process, nothing else that the pod sends may end it.
      handle(signal, SIG_IGN);
    }
  }
}

void run_pause() {
  // With this the kernel reaps the orphans.
  handle(SIGCHLD, SIG_IGN, SA_NOCLDWAIT);
  for (;;) ::pause();
}

}  // namespace wherry
