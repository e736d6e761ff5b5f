#include "shim/task_state.h"

#include <array>

#include "sys/fail.h"

namespace wherry {
namespace {

bool is_allowed(TaskAction action, TaskState state) {
  using enum TaskState;
  switch (action) {
    case TaskAction::Start:
      return state == Created;
    case TaskAction::Exec:
      return state == Created || state == Running;
    case TaskAction::Pause:
      return state == Running;
    case TaskAction::Resume:
      return state == Paused;
    case TaskAction::Update:
      return state == Created || state == Running || state == Paused;
    case TaskAction::Delete:
      return state == Created || state == Stopped;
  }
  return false;
}

}  // namespace

void require_allowed(TaskAction action, TaskState state, std::string_view id) {
  if (is_allowed(action, state)) return;
  constexpr std::array verbs{"start", "exec in", "pause", "resume", "update", "delete"};
  constexpr std::array states{"being created", "created", "running", "stopped", "paused"};
  fail(Code::FailedPrecondition, "cannot {} {}: it is {}", verbs.at(static_cast<std::size_t>(action)), id,
       states.at(static_cast<std::size_t>(state)));
}

}  // namespace wherry
