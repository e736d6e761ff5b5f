#include "shim/container.h"

#include <csignal>

#include "jail/cgroup/metrics.h"
#include "jail/rootfs.h"
#include "shim/create.h"
#include "shim/record.h"
#include "sys/logger.h"

namespace wherry {

Container::Container(Pod& pod, Children& children, Events& events, const pb::CreateRequest& request)
    : pod_(pod),
      children_(children),
      events_(events),
      bundle_(request.bundle()),
      first_(std::make_shared<Task>(children, request.id(), "", stdio_uris(request))),
      execs_(pod, children, events_, *first_),
      calls_(children.loop()),
      host_mount_(children.loop()) {}

std::shared_ptr<Task> Container::task(const std::string& exec_id) const {
  return exec_id.empty() ? first_ : execs_.find(exec_id);
}

const Cgroup& Container::cgroup() const {
  if (!cgroup_) fail(Code::NotFound, "the container {} is still being created", id());
  return *cgroup_;
}

// systemd removes a scope as soon as it is empty, so a stopped task answers with the last reading.
const pb::Any& Container::metrics() {
  pb::Any reading = read_metrics(cgroup());
  if (last_metrics_.type_url().empty() || first_->is_alive() || cgroup().read("memory.stat"))
    last_metrics_ = std::move(reading);
  return last_metrics_;
}

Async<Turn> Container::turn_to(TaskAction action) {
  Turn turn = co_await calls_.take();
  first_->require(action);
  co_return turn;
}

// For work that no call waits for, so that a failure can only be logged.
Async<> Container::try_offload(std::function<void()> job) {
  const TraceContext untraced;
  try {
    co_await children_.offload(id(), untraced, [&] { job(); });
  } catch (const std::exception& error) {
    log_about(id(), LogLevel::Error, error.what());
  }
}

Async<> Container::create(const pb::CreateRequest& request, Deadline deadline, const TraceContext& trace) {
  const Turn turn = co_await calls_.take();
  Created created;
  std::exception_ptr failure;
  try {
    co_await first_->set_up(trace, [&](const Cancellation& cancellation) {
      created = create_container(pod_, request, deadline, cancellation);
    });
    oom_ = OomWatch::begin(children_.loop(), created.workload->cgroup(), [this] { events_.out_of_memory(*first_); });
    first_->adopt(std::move(created.first), created.signal_sender);
  } catch (...) {
    failure = std::current_exception();
  }
  if (failure) {
    if (oom_) oom_->stop();
    if (created.workload) {
      co_await try_offload([&] {
        created.first.process = {};
        destroy_container(bundle_);
      });
    }
    first_->fail_launch();
    std::rethrow_exception(failure);
  }
  workload_ = std::move(created.workload);
  cgroup_ = workload_->cgroup();
  has_own_pid_namespace_ = created.has_own_pid_namespace;
  first_->reach(TaskState::Created);
  events_.created(*first_, request);
  detach(children_.loop(), watch(shared_from_this(), first_));
  if (created.needs_host_mount) co_return;
  Turn unmounting = co_await host_mount_.take();
  detach(children_.loop(), release_host_mount(shared_from_this(), std::move(unmounting)));
}

// Every mount left on the host is copied into each new mount namespace, so starts would slow down as the node fills.
Async<> Container::release_host_mount(std::shared_ptr<Container> self, Turn unmounting) {
  co_await self->try_offload([&] { unmount_rootfs(self->bundle_); });
  unmounting.end();
}

Async<std::shared_ptr<Task>> Container::start(const std::string& exec_id, const TraceContext& trace) {
  const auto started = task(exec_id);
  if (started == first_) {
    co_await start_first(trace);
    co_return started;
  }
  Turn turn = co_await turn_to(TaskAction::StartExec);
  co_await execs_.start(turn, *started, *workload_, trace);
  detach(children_.loop(), watch(shared_from_this(), started));
  started->on_start();
  co_return started;
}

Async<> Container::start_first(const TraceContext& trace) {
  const Turn turn = co_await turn_to(TaskAction::Start);
  first_->on_start();
  try {
    if (!workload_->start_at_once())
      co_await first_->set_up(trace, [&](const Cancellation& cancellation) { workload_->start(cancellation); });
  } catch (...) {
    first_->signal(SIGKILL);
    throw;
  }
  first_->reach(TaskState::Running);
  events_.started(*first_);
}

Async<> Container::watch(std::shared_ptr<Container> self, std::shared_ptr<Task> task) {
  const ExitStatus status = co_await task->reap();
  self->oom_->on_exit(status.signal == SIGKILL);
  if (task == self->first_) {
    self->execs_.kill();
    // The end of a PID namespace's first process takes the others with it.
    if (!self->has_own_pid_namespace_) co_await self->try_offload([&] { self->cgroup().kill_and_wait(); });
    co_await self->execs_.until_none_runs();
  }
  co_await task->until_settled();
  task->stop(status.number());
  self->events_.exited(*task);
}

Async<> Container::pause(const TraceContext& trace) {
  const Turn turn = co_await turn_to(TaskAction::Pause);
  // Frozen halfway, an exec could neither finish its start nor die.
  co_await execs_.settle();
  co_await set_frozen(true, trace);
  events_.paused(*first_);
  thaw_if_killed();
}

Async<> Container::resume(const TraceContext& trace) {
  const Turn turn = co_await turn_to(TaskAction::Resume);
  co_await set_frozen(false, trace);
  events_.resumed(*first_);
}

Async<> Container::set_frozen(bool frozen, const TraceContext& trace) {
  co_await children_.offload(id(), trace, [&] { workload_->set_paused(frozen); });
  if (first_->status() == TaskStatus::Stopped) fail(Code::FailedPrecondition, "{} has stopped", id());
  first_->reach(frozen ? TaskState::Paused : TaskState::Running);
}

// Under cgroup v1 a frozen process cannot die. Nor can the execs of one that has died already.
void Container::thaw_if_killed() {
  if (first_->state() >= TaskState::Killed && first_->status() == TaskStatus::Paused) cgroup().set_frozen(false);
}

Async<> Container::update(const std::string& resources_json, const TraceContext& trace) {
  const Turn turn = co_await turn_to(TaskAction::Update);
  co_await children_.offload(id(), trace, [&] { workload_->update(resources_json); });
}

void Container::kill(const std::string& exec_id, int signal, bool all) {
  if (signal < 0 || signal > SIGRTMAX) fail(Code::InvalidArgument, "{} is not a signal", signal);
  const auto target = task(exec_id);
  target->require(TaskAction::Kill);
  const bool to_all = all && target == first_ && first_->is_alive();
  if (to_all) cgroup().signal_all(signal, first_->signal_sender());
  // Only SIGKILL changes the task's state, and only it may arrive twice.
  if (!to_all || signal == SIGKILL) target->signal(signal);
  thaw_if_killed();
}

Async<std::shared_ptr<Task>> Container::remove(const std::string& exec_id, const TraceContext& trace) {
  if (exec_id.empty()) {
    co_await remove_first(trace);
    co_return first_;
  }
  auto exec = co_await execs_.remove(exec_id);
  co_return exec;
}

Async<> Container::remove_first(const TraceContext& trace) {
  // Create has the turn, and a compile can take long.
  if (first_->state() == TaskState::Launching) first_->signal(SIGKILL);
  const Turn turn = co_await turn_to(TaskAction::Delete);
  if (first_->pid() == 0) co_return;  // Create failed, and cleaned up.
  co_await first_->wind_up();
  co_await execs_.wind_up();
  const Turn unmounting = co_await host_mount_.take();
  oom_->stop();
  // Its files may be the last hold on the container's root, and releasing that can wait for the disk.
  std::unique_ptr<Workload> workload = std::move(workload_);
  co_await children_.offload(id(), trace, [&] {
    workload.reset();
    destroy_container(bundle_);
  });
  first_->reach(TaskState::Deleted);
  events_.deleted(*first_);
}

}  // namespace wherry
