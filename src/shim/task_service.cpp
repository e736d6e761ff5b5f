#include "shim/task_service.h"

#include "shim/replies.h"
#include "shim/tracing.h"
#include "sys/logger.h"

namespace wherry {
namespace {

// A little before the caller's own, so that it hears why and not only that its time has run out.
Deadline deadline_of(const pb::Request& request) {
  const std::chrono::nanoseconds timeout(request.timeout_nano());
  if (timeout.count() <= 0 || timeout > std::chrono::years(1)) return kNever;
  return after(timeout - std::min<Clock::duration>(timeout / 5, std::chrono::seconds(2)));
}

}  // namespace

std::shared_ptr<Container> TaskService::find(const std::string& id) const {
  const auto container = containers_.find(id);
  if (container == containers_.end()) fail(Code::NotFound, "there is no container {}", id);
  return container->second;
}

// The id may belong to a new container by now.
void TaskService::forget(const std::string& id, const std::shared_ptr<Container>& container) {
  if (const auto entry = containers_.find(id); entry != containers_.end() && entry->second == container)
    containers_.erase(entry);
}

Async<std::string> TaskService::handle(const pb::Request& request) {
  if (request.service() != "containerd.task.v2.Task" && request.service() != "containerd.task.v3.Task") {
    fail(Code::Unimplemented, "this shim has no service {}", request.service());
  }
  // Every request starts with the container's id, and those that concern an exec go on with its id.
  const auto target = decode<pb::ProcessRef>(request.payload());
  Span span(request.method(), trace_context_of(request, spans_));
  span.set("container.id", target.id());
  if (auto reply = call_at_once(request, target)) co_return std::move(*reply);
  const TraceContext trace = span.context();
  std::string reply = co_await call_and_wait(request, target, trace);
  co_return reply;
}

std::optional<std::string> TaskService::call_at_once(const pb::Request& request, const pb::ProcessRef& target) {
  const std::string& method = request.method();
  if (method == "State") return state_reply(*find(target.id()), target.exec_id()).SerializeAsString();
  if (method == "Pids") return pids_reply(*find(target.id())).SerializeAsString();
  if (method == "Stats") {
    pb::StatsResponse response;
    *response.mutable_stats() = find(target.id())->metrics();
    return response.SerializeAsString();
  }
  if (method == "Connect") {
    pb::ConnectResponse response;
    response.set_shim_pid(::getpid());
    if (containers_.contains(target.id())) response.set_task_pid(find(target.id())->first().pid());
    response.set_version(WHERRY_VERSION);
    return response.SerializeAsString();
  }

  if (method == "Kill") {
    const auto kill = decode<pb::KillRequest>(request.payload());
    find(kill.id())->kill(kill.exec_id(), static_cast<int>(kill.signal()), kill.all());
  } else if (method == "Exec") {
    find(target.id())->add_exec(decode<pb::ExecRequest>(request.payload()));
  } else if (method == "CloseIO") {
    const auto container = find(target.id());
    if (decode<pb::CloseIoRequest>(request.payload()).close_stdin()) container->task(target.exec_id())->close_input();
  } else if (method == "ResizePty") {
    const auto resize = decode<pb::ResizePtyRequest>(request.payload());
    find(resize.id())->task(resize.exec_id())->resize({resize.width(), resize.height()});
  } else if (method == "Shutdown") {
    if (containers_.empty() && !std::exchange(shut_down_, true)) on_shutdown_();
  } else if (method == "Checkpoint") {
    fail(
        Code::Unimplemented,
        "Wherry cannot checkpoint: a Wasm engine's state lies in its process, which CRIU cannot restore into the jail");
  } else {
    return std::nullopt;
  }
  return "";
}

Async<std::string> TaskService::call_and_wait(const pb::Request& request, const pb::ProcessRef& target,
                                              const TraceContext& trace) {
  const std::string& method = request.method();
  if (method == "Create") {
    std::string reply = co_await create(request.payload(), deadline_of(request), trace);
    co_return reply;
  }
  if (method != "Start" && method != "Wait" && method != "Delete" && method != "Pause" && method != "Resume" &&
      method != "Update") {
    fail(Code::Unimplemented, "the Task service has no method {}", method);
  }
  const auto container = find(target.id());
  if (method == "Start") {
    const auto task = co_await container->start(target.exec_id(), trace);
    co_return pid_reply(*task).SerializeAsString();
  }
  if (method == "Wait") {
    const auto task = container->task(target.exec_id());
    co_await task->until_stopped();
    co_return wait_reply(*task).SerializeAsString();
  }
  if (method == "Delete") {
    const auto task = co_await container->remove(target.exec_id(), trace);
    if (target.exec_id().empty()) forget(target.id(), container);
    co_return delete_reply(*task).SerializeAsString();
  }
  if (method == "Update") {
    const auto update = decode<pb::UpdateRequest>(request.payload());
    co_await container->update(update.resources().value(), trace);
  } else if (method == "Pause") {
    co_await container->pause(trace);
  } else {
    co_await container->resume(trace);
  }
  co_return "";
}

Async<std::string> TaskService::create(const std::string& payload, Deadline deadline, const TraceContext& trace) {
  const auto request = decode<pb::CreateRequest>(payload);
  if (request.id().empty() || !request.bundle().starts_with('/'))
    fail(Code::InvalidArgument, "Create needs an id and an absolute bundle");
  if (shut_down_) fail(Code::Unavailable, "the shim is shutting down");
  if (containers_.contains(request.id())) fail(Code::AlreadyExists, "there is already a container {}", request.id());
  const auto container = containers_[request.id()] = std::make_shared<Container>(pod_, children_, events_, request);
  try {
    co_await container->create(request, deadline, trace);
    log_about(request.id(), LogLevel::Debug, text("created process {}", container->first().pid()));
    co_return pid_reply(container->first()).SerializeAsString();
  } catch (...) {
    forget(request.id(), container);
    throw;
  }
}

}  // namespace wherry
