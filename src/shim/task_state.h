// The states of a task, and what may be asked of it in each.
//
//   Added ─▶ Launching ─▶ Created ─▶ Running ◀─▶ Paused        A container begins at Launching; an exec skips Created.
//   from any of those:  Killed ─▶ Exited ─▶ Stopped ─▶ Deleted  A task may skip some of these, but never goes back.
#pragma once

#include <cstdint>
#include <string_view>

namespace wherry {

enum class TaskState : std::uint8_t {
  Added,      // An exec that has no process yet.
  Launching,  // A job is making its process.
  Created,    // Its process waits for Start.
  Running,
  Paused,
  Killed,   // Its process has been sent SIGKILL, or will be as soon as there is one.
  Exited,   // Its process has been reaped, and other events must come before that of its exit.
  Stopped,  // Its end has been announced.
  Deleted,
};

// All that containerd knows of the states, by its own numbers.
enum class TaskStatus : std::uint8_t { Unknown = 0, Created = 1, Running = 2, Stopped = 3, Paused = 4 };

enum class TaskAction : std::uint8_t { Start, AddExec, StartExec, Pause, Resume, Update, Kill, Delete };

class Lifecycle {
 public:
  explicit Lifecycle(TaskState initial) { reach(initial); }

  TaskState state() const { return state_; }

  // Until it has stopped, a task that is ending keeps the status that its last call gave it.
  TaskStatus status() const { return status_; }

  // A call that finishes after the task began to end, such as the Start of a brief one, changes only the status.
  void reach(TaskState next);

  // Throws the error that containerd expects, unless the task may do `action` now.
  void require(TaskAction action, std::string_view id) const;

 private:
  bool allows(TaskAction action) const;

  TaskState state_ = TaskState::Added;
  TaskStatus status_ = TaskStatus::Unknown;
};

}  // namespace wherry
