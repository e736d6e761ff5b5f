// One process of a container, as containerd sees it: the first, or an exec.
#pragma once

#include <csignal>
#include <memory>
#include <optional>
#include <string>

#include "rpc/messages.h"
#include "shim/task_state.h"
#include "shim/task_stdio.h"

namespace wherry {

struct Task {
  std::string exec_id;  // Empty for the first.
  StdioUris uris;
  std::string process_json;  // For an exec that has not started.

  TaskState state = TaskState::Created;
  pid_t pid = 0;
  int exit_status = 0;
  std::optional<WallTime> exited_at;

  std::optional<Child> child;
  std::shared_ptr<Stdio> stdio;

  // Set while a job creates or starts the task. An exit is not reported before that job's own event.
  std::optional<Cancellation> setting_up;

  // Requests that came before an exec had anything to apply them to.
  bool input_closed = false;
  std::optional<ConsoleSize> size;
  int early_signal = 0;

  bool is_alive() const { return child && child->running(); }
  int pidfd() const { return child ? child->process().pidfd() : -1; }
  void signal(int number) const { send_signal(pidfd(), number); }

  // As signal(), but also ends a set-up that the signal would have made pointless.
  void interrupt(int number) {
    if (setting_up && number != 0 && (!child || number == SIGKILL)) setting_up->cancel();
    if (setting_up && !child) early_signal = number;
    signal(number);
  }
};

}  // namespace wherry
