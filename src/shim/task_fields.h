// The fields about a task that replies and events have in common.
#pragma once

#include "shim/task.h"

namespace wherry {

void describe_stdio(const Task& task, auto& message) {
  message.set_stdin_uri(task.uris().input);
  message.set_stdout_uri(task.uris().output);
  message.set_stderr_uri(task.uris().error);
  message.set_terminal(task.uris().terminal);
}

void describe_ending(const Task& task, auto& message) {
  if (const auto& ending = task.ending()) {
    message.set_exit_status(ending->exit_status);
    *message.mutable_exited_at() = to_timestamp(ending->time);
  }
}

}  // namespace wherry
