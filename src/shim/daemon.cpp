#include "shim/daemon.h"

#include <malloc.h>

#include <algorithm>
#include <csignal>

#include "shim/task_service.h"
#include "shim/tracing.h"
#include "sys/files.h"
#include "sys/logger.h"
#include "sys/sockets.h"
#include "sys/text.h"

namespace wherry {
namespace {

// containerd reads the output of `start` to its end.
void leave_containerd(const Fd& log) {
  const Fd null = open_file("/dev/null", O_RDWR);
  ::dup2(null.get(), STDIN_FILENO);
  ::dup2(null.get(), STDOUT_FILENO);
  ::dup2(log ? log.get() : null.get(), STDERR_FILENO);
  ::setsid();
  check(::chdir("/"), "leave the bundle");
  (void)std::signal(SIGPIPE, SIG_IGN);
}

// When memory runs out, a shim should go before containerd does. Where the score cannot be changed, it stays.
void yield_to_containerd() {
  const Fd file = open_file("/proc/self/oom_score_adj", O_RDWR);
  const std::string score =
      std::to_string(std::min(parse_number<int>(trim(read_at(file.get(), 0, 16))).value_or(0) + 1, 1000));
  std::ignore = ::write(file.get(), score.data(), score.size());
}

Async<> finish(TtrpcServer& server, Events& events, Tracer& tracer) {
  const Deadline deadline = after(std::chrono::seconds(10));
  co_await server.drain(deadline);
  co_await events.flush(deadline);
  tracer.flush();
  ::_exit(0);
}

}  // namespace

void run_daemon(const Engine& engine, const DaemonSetup& setup, Fd listener, Fd log) {
  leave_containerd(log);
  open_log(std::move(log), setup.log_level, setup.pod);
  yield_to_containerd();
  raise_descriptor_limit();
  // Threads are few and short-lived, and each arena of their own would stay in memory.
  ::mallopt(M_ARENA_MAX, 1);

  Loop loop(1);
  Children children(loop);
  Pod pod{engine, engine.info(), setup.name_space, setup.containerd_address};
  Events events(loop, setup.events_address, setup.name_space);
  Tracer tracer(text("containerd-shim-{}-{}", pod.engine_info.name, pod.engine_info.runtime_version), setup.pod);
  TtrpcServer* running = nullptr;
  TaskService service(pod, children, events, tracer.sink(), [&] {
    ::unlink(socket_path(setup.own_address).c_str());
    detach(loop, finish(*running, events, tracer));
  });
  TtrpcServer server(loop, [&](const pb::Request& request) { return service.handle(request); });
  running = &server;
  detach(loop, server.accept(std::move(listener)));
  loop.run();
  ::_exit(1);
}

}  // namespace wherry
