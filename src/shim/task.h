// One process of a container, as containerd sees it: the first, or an exec.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "rpc/messages.h"
#include "shim/task_state.h"
#include "shim/task_stdio.h"
#include "shim/workload.h"

namespace wherry {

struct Ending {
  int exit_status = 0;
  WallTime time;
};

class Task {
 public:
  // `exec_id` is empty for a container's first task.
  Task(Children& children, std::string container_id, std::string exec_id, StdioUris uris);

  const std::string& container_id() const { return container_id_; }
  const std::string& exec_id() const { return exec_id_; }
  const std::string& id() const { return exec_id_.empty() ? container_id_ : exec_id_; }
  const StdioUris& uris() const { return uris_; }
  pid_t pid() const { return pid_; }  // Zero for a task that never had a process.
  int pidfd() const { return child_ ? child_->process().pidfd() : -1; }
  bool is_alive() const { return child_ && child_->running(); }
  SignalSender signal_sender() const { return signal_sender_; }
  const std::optional<Ending>& ending() const { return ending_; }

  TaskState state() const { return life_.state(); }
  TaskStatus status() const { return life_.status(); }
  void require(TaskAction action) const { life_.require(action, id()); }
  void reach(TaskState next);

  // Runs a job that launches or starts the task, and that a kill cancels. The caller goes on before anyone who waits
  // for the task, so its event comes before that of the exit.
  Async<> set_up(const TraceContext& trace, std::function<void(const Cancellation&)> job);

  // One of these ends a launch. A failure of adopt() drops `launched`, which kills its process.
  void adopt(Launched launched, SignalSender sender);
  void fail_launch();

  void on_start() { stdio_->on_start(); }

  // Any signal kills a task that has no process yet.
  void signal(int number);
  void close_input();
  void resize(ConsoleSize size);

  // For the one who watches an adopted process: the first waits for its end, and the second makes that known.
  Async<ExitStatus> reap();
  void stop(int exit_status);

  Async<> until_stopped();
  Async<> until_settled();  // No job is setting it up, and no SIGKILL is on its way.

  // Ends a task that has not run, waits for it to stop, and lets go of its streams.
  Async<> wind_up();

 private:
  Children& children_;
  const std::string container_id_;
  const std::string exec_id_;
  const StdioUris uris_;

  Lifecycle life_;
  Condition changed_;
  std::optional<Cancellation> job_;
  pid_t pid_ = 0;
  std::optional<Child> child_;
  SignalSender signal_sender_ = send_signal;
  std::shared_ptr<Stdio> stdio_;
  std::optional<Ending> ending_;

  // What was asked of the streams, perhaps before there were any.
  bool input_closed_ = false;
  std::optional<ConsoleSize> size_;
};

}  // namespace wherry
