// Containers and tasks, described in the Task service's messages.
#pragma once

#include <string>

#include "shim/task.h"
#include "task.pb.h"

namespace wherry {

class Container;

pb::PidResponse pid_reply(const Task& task);
pb::WaitResponse wait_reply(const Task& task);
pb::DeleteResponse delete_reply(const Task& task);
pb::StateResponse state_reply(const Container& container, const std::string& exec_id);
pb::PidsResponse pids_reply(const Container& container);

// These fill the fields that replies and events have in common.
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
