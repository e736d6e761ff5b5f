#include "shim/task_state.h"

#include <array>
#include <optional>

#include "sys/fail.h"

namespace wherry {
namespace {

std::optional<TaskStatus> status_of(TaskState state) {
  switch (state) {
    case TaskState::Added:
    case TaskState::Created:
      return TaskStatus::Created;
    case TaskState::Running:
      return TaskStatus::Running;
    case TaskState::Paused:
      return TaskStatus::Paused;
    case TaskState::Stopped:
    case TaskState::Deleted:
      return TaskStatus::Stopped;
    case TaskState::Launching:
    case TaskState::Killed:
    case TaskState::Exited:
      break;
  }
  return std::nullopt;
}

}  // namespace

void Lifecycle::reach(TaskState next) {
  if (status_ != TaskStatus::Stopped) status_ = status_of(next).value_or(status_);
  const bool is_ending = state_ >= TaskState::Killed;
  if (!is_ending || next > state_) state_ = next;
}

bool Lifecycle::allows(TaskAction action) const {
  using enum TaskState;
  switch (action) {
    case TaskAction::Start:
      return state_ == Added || state_ == Created;
    case TaskAction::AddExec:
      return status_ == TaskStatus::Created || status_ == TaskStatus::Running;
    case TaskAction::StartExec:
      return state_ == Created || state_ == Running;
    case TaskAction::Pause:
      return state_ == Running;
    case TaskAction::Resume:
      return state_ == Paused;
    case TaskAction::Update:
      return state_ == Created || state_ == Running || state_ == Paused;
    case TaskAction::Kill:
      return state_ != Added && state_ < Exited;
    case TaskAction::Delete:
      // Once a task has run, only its exit frees it. SIGKILL may take for ever, as on a disk that hangs.
      return state_ >= Exited || (status_ != TaskStatus::Running && status_ != TaskStatus::Paused);
  }
  return false;
}

void Lifecycle::require(TaskAction action, std::string_view id) const {
  if (state_ == TaskState::Deleted) fail(Code::NotFound, "{} has been deleted", id);
  if (allows(action)) return;
  if (action == TaskAction::Kill && state_ >= TaskState::Exited) fail(Code::NotFound, "process already finished");
  constexpr std::array verbs{"start", "exec in", "exec in", "pause", "resume", "update", "signal", "delete"};
  constexpr std::array states{"not started", "being set up", "created", "running",
                              "paused",      "being killed", "stopped", "stopped"};
  fail(Code::FailedPrecondition, "cannot {} {}: it is {}", verbs.at(static_cast<std::size_t>(action)), id,
       states.at(static_cast<std::size_t>(state_)));
}

}  // namespace wherry
