#include "shim/task_events.h"

#include "events.pb.h"
#include "shim/task_fields.h"

namespace wherry {
namespace {

template <typename Event>
Event event_about(const Task& task) {
  Event event;
  event.set_container_id(task.container_id());
  event.set_pid(task.pid());
  return event;
}

}  // namespace

void TaskEvents::notice(std::string_view topic, std::string_view type, const Task& task) {
  pb::TaskNotice event;
  event.set_container_id(task.container_id());
  event.set_exec_id(task.exec_id());
  if (!task.exec_id().empty()) event.set_pid(task.pid());
  events_.publish(topic, type, event);
}

void TaskEvents::created(const Task& first, const pb::CreateRequest& request) {
  auto event = event_about<pb::TaskCreate>(first);
  event.set_bundle(request.bundle());
  *event.mutable_rootfs() = request.rootfs();
  describe_stdio(first, *event.mutable_io());
  events_.publish("create", "TaskCreate", event);
}

void TaskEvents::started(const Task& task) {
  if (!task.exec_id().empty()) return notice("exec-started", "TaskExecStarted", task);
  events_.publish("start", "TaskStart", event_about<pb::TaskStart>(task));
}

void TaskEvents::exited(const Task& task) {
  auto event = event_about<pb::TaskExit>(task);
  event.set_id(task.id());
  describe_ending(task, event);
  events_.publish("exit", "TaskExit", event);
}

void TaskEvents::deleted(const Task& first) {
  auto event = event_about<pb::TaskDelete>(first);
  describe_ending(first, event);
  events_.publish("delete", "TaskDelete", event);
}

}  // namespace wherry
