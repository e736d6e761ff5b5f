// What containerd is told when something happens to a task.
#pragma once

#include "shim/events.h"
#include "shim/task.h"
#include "task.pb.h"

namespace wherry {

class TaskEvents {
 public:
  explicit TaskEvents(Events& events) : events_(events) {}

  void created(const Task& first, const pb::CreateRequest& request);
  void exec_added(const Task& exec) { notice("exec-added", "TaskExecAdded", exec); }
  void started(const Task& task);
  void paused(const Task& first) { notice("paused", "TaskPaused", first); }
  void resumed(const Task& first) { notice("resumed", "TaskResumed", first); }
  void out_of_memory(const Task& first) { notice("oom", "TaskOOM", first); }
  void exited(const Task& task);
  void deleted(const Task& first);

 private:
  void notice(std::string_view topic, std::string_view type, const Task& task);

  Events& events_;
};

}  // namespace wherry
