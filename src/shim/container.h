// A container's life on the event loop: its tasks, their states and their events.
//
// Calls that change the container take turns. Kill, Wait and the queries never wait for a turn, so they work while
// another call is stuck.
#pragma once

#include <map>
#include <memory>
#include <string>

#include "shim/events.h"
#include "shim/oom_watch.h"
#include "shim/task.h"
#include "shim/workload.h"
#include "task.pb.h"

namespace wherry {

class Container : public std::enable_shared_from_this<Container> {
 public:
  Container(Node& node, Children& children, Events& events, const pb::CreateRequest& request);

  Async<pid_t> create(const pb::CreateRequest& request, const TraceContext& trace);
  void add_exec(const pb::ExecRequest& request);
  Async<pid_t> start(const std::string& exec_id, const TraceContext& trace);
  void kill(const std::string& exec_id, int signal, bool all);
  Async<std::shared_ptr<const Task>> wait(const std::string& exec_id);
  Async<std::shared_ptr<const Task>> remove(const std::string& exec_id, const TraceContext& trace);

  Async<> set_paused(bool paused, const TraceContext& trace);
  Async<> update(const std::string& resources_json, const TraceContext& trace);
  void close_input(const std::string& exec_id);
  void resize(const std::string& exec_id, ConsoleSize size);

  pb::StateResponse describe(const std::string& exec_id) const;
  pb::PidsResponse processes() const;
  const pb::Any& metrics();
  pid_t pid() const { return first_->pid; }

 private:
  class Turn;

  const Cgroup& cgroup() const;
  std::shared_ptr<Task> find(const std::string& exec_id) const;
  Async<> set_up(Task& task, const TraceContext& trace, std::function<void(const Cancellation&)> job);
  Async<> try_offload(std::function<void()> job);
  Async<> release_host_mount(std::shared_ptr<Container> keep_alive);
  void adopt(const std::shared_ptr<Task>& task, Launched launched);
  Async<> start_first(const TraceContext& trace);
  Async<> start_exec(std::shared_ptr<Task> task, const TraceContext& trace);
  Async<> watch(std::shared_ptr<Container> keep_alive, std::shared_ptr<Task> task);
  Async<> end_execs();
  void mark_stopped(Task& task, int exit_status);
  Async<> stop_if_created(Task& task);
  void thaw_for_kill();
  void notice(std::string_view topic, std::string_view type, const Task* exec = nullptr);

  Node& node_;
  Children& children_;
  Events& events_;
  const std::string id_;
  const std::string bundle_;

  std::shared_ptr<Task> first_;
  std::map<std::string, std::shared_ptr<Task>> execs_;
  std::unique_ptr<Workload> workload_;
  std::optional<Cgroup> cgroup_;
  pb::Any last_metrics_;
  std::shared_ptr<OomWatch> oom_;
  bool has_own_pid_namespace_ = false;
  bool doomed_ = false;  // SIGKILL has been asked for.
  bool busy_ = false;
  bool unmounting_ = false;
  bool removed_ = false;
  Condition changed_;
};

}  // namespace wherry
