// A container's life on the event loop. Its state is that of its first task.
//
// Calls that change the container take turns. Kill, Wait and the queries never wait for a turn, so they work while
// another call is stuck, and a state may change at any co_await even during a turn.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "shim/execs.h"
#include "shim/oom_watch.h"
#include "task.pb.h"

namespace wherry {

class Container : public std::enable_shared_from_this<Container> {
 public:
  Container(Pod& pod, Children& children, Events& events, const pb::CreateRequest& request);

  // An empty `exec_id` names the first task.
  std::shared_ptr<Task> task(const std::string& exec_id) const;
  const Task& first() const { return *first_; }
  std::vector<std::shared_ptr<Task>> execs() const { return execs_.all(); }
  const std::string& bundle() const { return bundle_; }
  const Cgroup& cgroup() const;
  const pb::Any& metrics();

  Async<> create(const pb::CreateRequest& request, Deadline deadline, const TraceContext& trace);
  void add_exec(const pb::ExecRequest& request) { execs_.add(request); }
  Async<std::shared_ptr<Task>> start(const std::string& exec_id, const TraceContext& trace);
  Async<> pause(const TraceContext& trace);
  Async<> resume(const TraceContext& trace);
  Async<> update(const std::string& resources_json, const TraceContext& trace);
  void kill(const std::string& exec_id, int signal, bool all);
  Async<std::shared_ptr<Task>> remove(const std::string& exec_id, const TraceContext& trace);

 private:
  const std::string& id() const { return first_->id(); }
  Async<Turn> turn_to(TaskAction action);
  Async<> try_offload(std::function<void()> job);

  Async<> start_first(const TraceContext& trace);
  Async<> set_frozen(bool frozen, const TraceContext& trace);
  void thaw_if_killed();
  Async<> remove_first(const TraceContext& trace);

  static Async<> release_host_mount(std::shared_ptr<Container> self, Turn unmounting);
  static Async<> watch(std::shared_ptr<Container> self, std::shared_ptr<Task> task);

  Pod& pod_;
  Children& children_;
  TaskEvents events_;
  const std::string bundle_;
  const std::shared_ptr<Task> first_;
  Execs execs_;
  Turns calls_;
  Turns host_mount_;

  // Create sets these.
  std::unique_ptr<Workload> workload_;
  std::optional<Cgroup> cgroup_;
  std::shared_ptr<OomWatch> oom_;
  bool has_own_pid_namespace_ = false;

  pb::Any last_metrics_;
};

}  // namespace wherry
