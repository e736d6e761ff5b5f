#include "shim/replies.h"

#include <algorithm>

#include "shim/task_fields.h"

namespace wherry {
namespace {

TaskStatus shown_status(const Task& task, const Task& first) {
  // As under runc's shim, an exec that never ran stays created, although a Wait for it may have returned.
  if (&task != &first && task.pid() == 0) return TaskStatus::Created;
  const bool frozen = first.status() == TaskStatus::Paused && task.status() == TaskStatus::Running;
  return frozen ? TaskStatus::Paused : task.status();
}

}  // namespace

pb::PidResponse pid_reply(const Task& task) {
  pb::PidResponse reply;
  reply.set_pid(task.pid());
  return reply;
}

pb::WaitResponse wait_reply(const Task& task) {
  pb::WaitResponse reply;
  describe_ending(task, reply);
  return reply;
}

pb::DeleteResponse delete_reply(const Task& task) {
  pb::DeleteResponse reply;
  reply.set_pid(task.pid());
  describe_ending(task, reply);
  return reply;
}

pb::StateResponse state_reply(const Container& container, const std::string& exec_id) {
  const auto task = container.task(exec_id);
  pb::StateResponse reply;
  reply.set_id(task->id());
  reply.set_exec_id(exec_id);
  reply.set_bundle(container.bundle());
  reply.set_pid(task->pid());
  reply.set_status(static_cast<std::uint32_t>(shown_status(*task, container.first())));
  describe_stdio(*task, reply);
  describe_ending(*task, reply);
  return reply;
}

pb::PidsResponse pids_reply(const Container& container) {
  std::vector<pid_t> pids = container.cgroup().processes();
  // After a restart containerd deletes a task that lists no process, and its exit code would be lost.
  if (pids.empty()) pids.push_back(container.first().pid());
  const auto execs = container.execs();
  pb::PidsResponse reply;
  for (const pid_t pid : pids) {
    pb::ProcessInfo& info = *reply.add_processes();
    info.set_pid(pid);
    const auto exec =
        std::ranges::find_if(execs, [&](const auto& task) { return task->is_alive() && task->pid() == pid; });
    if (exec == execs.end()) continue;
    pb::ProcessDetails details;
    details.set_exec_id((*exec)->exec_id());
    *info.mutable_info() = to_any("containerd.runc.v1.ProcessDetails", details.SerializeAsString());
  }
  return reply;
}

}  // namespace wherry
