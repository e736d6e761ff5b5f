// The further tasks of one container. None outlives the first task, whose exit is announced last.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "shim/task.h"
#include "shim/task_events.h"
#include "shim/turns.h"
#include "task.pb.h"

namespace wherry {

class Execs {
 public:
  Execs(const Pod& pod, Children& children, TaskEvents& events, const Task& first)
      : pod_(pod), children_(children), events_(events), first_(first) {}

  std::shared_ptr<Task> find(const std::string& exec_id) const;
  std::vector<std::shared_ptr<Task>> all() const;

  void add(const pb::ExecRequest& request);

  // Ends the container's turn once the launch has begun, so that several can run at once. The caller must watch `exec`.
  Async<> start(Turn& turn, Task& exec, const Workload& workload, const TraceContext& trace);

  Async<std::shared_ptr<Task>> remove(const std::string& exec_id);

  // These concern every exec, and need the container to be in a state, or a turn, in which no other can start.
  Async<> settle();
  void kill();
  Async<> until_none_runs();
  Async<> wind_up();

 private:
  struct Exec {
    std::shared_ptr<Task> task;
    std::string process_json;  // Until it starts.
  };

  const Pod& pod_;
  Children& children_;
  TaskEvents& events_;
  const Task& first_;
  std::map<std::string, Exec> execs_;
};

}  // namespace wherry
