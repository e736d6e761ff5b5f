#include "run/watch.h"

#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <tuple>

#include "io/terminal.h"
#include "sys/fail.h"
#include "sys/process.h"
#include "sys/sockets.h"

namespace wherry::cli {
namespace {

using namespace std::chrono_literals;

// A file counts as rebuilt once it has stayed the same for this long. Builders write in place as well as by renaming.
constexpr auto kLookInterval = 100ms;

// The old guest may hold ports of its own. Meanwhile clients wait in the listener's queue.
constexpr auto kTimeToMakeWay = 1s;

// All zeros for a file that is missing.
using Version = std::tuple<ino_t, off_t, time_t, long>;

Version version_of(const std::string& path) {
  struct stat status{};
  if (::stat(path.c_str(), &status) != 0) return {};
  return std::tuple{status.st_ino, status.st_size, status.st_ctim.tv_sec, status.st_ctim.tv_nsec};
}

bool has_ended(const Process& process) { return process && wait_readable(process.pidfd(), Clock::now()); }

class Watcher {
 public:
  Watcher(ListInputs list_inputs, std::function<void(int)> become_shim)
      : list_inputs_(std::move(list_inputs)), become_shim_(std::move(become_shim)) {
    for (const int number : {SIGHUP, SIGINT, SIGTERM}) ::sigaddset(&stop_signals_, number);
    ::sigprocmask(SIG_BLOCK, &stop_signals_, nullptr);
    signals_ = Fd(check(::signalfd(-1, &stop_signals_, SFD_CLOEXEC), "create a signalfd"));
  }

  [[noreturn]] void run() {
    load();
    for (;;) {
      std::array<pollfd, 2> events{{{signals_.get(), POLLIN, 0}, {gate_.get(), POLLIN, 0}}};
      const bool is_woken = wait_for(events, after(kLookInterval));
      if (events[0].revents != 0) stop();
      if (events[1].revents != 0) take_over();
      if (has_ended(running_))
        remark("wherry: the guest exited with {}; waiting for a change", running_.reap().number());
      std::erase_if(draining_, has_ended);
      if (!is_woken) look();
    }
  }

 private:
  std::vector<Version> versions() const {
    std::vector<Version> all;
    std::ranges::transform(paths_, std::back_inserter(all), version_of);
    return all;
  }

  void look() {
    const std::vector<Version> now = versions();
    if (std::exchange(seen_, now) != now || now.front() == Version() || now == loaded_) return;
    remark("wherry: {} has changed", paths_[std::ranges::mismatch(now, loaded_).in1 - now.begin()]);
    load();
  }

  void load() {
    paths_ = list_inputs_();
    seen_ = loaded_ = versions();
    auto [own_end, shims_end] = make_channel();
    const pid_t child = check(::fork(), "start the shim");
    if (child == 0) {
      // Ctrl-C is passed on once, since a second one would cut a server's last requests short.
      ::setsid();
      ::prctl(PR_SET_PDEATHSIG, SIGKILL);
      ::sigprocmask(SIG_UNBLOCK, &stop_signals_, nullptr);
      try {
        become_shim_(shims_end.get());
      } catch (const std::exception& error) {
        remark("error: {}", std::string_view(error.what()));
      }
      ::_exit(1);
    }
    loading_ = Process::adopt(child);
    gate_ = std::move(own_end);
  }

  void take_over() {
    const Fd gate = std::move(gate_);
    if (!receive_message(gate.get())) {
      loading_.reap();
      return remark("wherry: {}waiting for a change", running_ ? "the last good version runs on; " : "");
    }
    if (running_) {
      running_.signal(SIGTERM);
      wait_readable(running_.pidfd(), after(kTimeToMakeWay));
      draining_.push_back(std::move(running_));
    }
    running_ = std::exchange(loading_, {});
    send_message(gate.get(), "start");
  }

  // Each signal is passed on, until the guest ends.
  [[noreturn]] void stop() {
    signalfd_siginfo got{};
    std::array<pollfd, 2> events{{{signals_.get(), POLLIN, 0}, {running_.pidfd(), POLLIN, 0}}};
    do {
      check(::read(signals_.get(), &got, sizeof got), "read a signal");
      if (!running_) ::_exit(128 + static_cast<int>(got.ssi_signo));
      running_.signal(static_cast<int>(got.ssi_signo));
      wait_for(events, kNever);
    } while (events[1].revents == 0);
    ::_exit(running_.reap().number());
  }

  ListInputs list_inputs_;
  std::vector<std::string> paths_;
  std::vector<Version> loaded_;
  std::vector<Version> seen_;  // At the last look.
  std::function<void(int)> become_shim_;
  sigset_t stop_signals_{};
  Fd signals_;
  Process loading_;
  Fd gate_;
  Process running_;
  std::vector<Process> draining_;
};

}  // namespace

void watch(const ListInputs& list_inputs, const std::function<void(int gate)>& become_shim) {
  Watcher(list_inputs, become_shim).run();
}

}  // namespace wherry::cli
