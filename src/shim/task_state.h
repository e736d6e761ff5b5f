// The states of a task, and what may be asked of it in each.
#pragma once

#include <cstdint>
#include <string_view>

namespace wherry {

// The values are containerd's. A container is Creating until Create returns, which containerd never sees.
enum class TaskState : std::uint8_t { Creating = 0, Created = 1, Running = 2, Stopped = 3, Paused = 4 };

enum class TaskAction : std::uint8_t { Start, Exec, Pause, Resume, Update, Delete };

// Throws FailedPrecondition unless a task in `state` may do `action`.
void require_allowed(TaskAction action, TaskState state, std::string_view id);

}  // namespace wherry
