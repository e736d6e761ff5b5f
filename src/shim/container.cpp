#include "shim/container.h"

#include <algorithm>
#include <csignal>

#include "events.pb.h"
#include "jail/cgroup/metrics.h"
#include "jail/rootfs.h"
#include "shim/create.h"
#include "shim/record.h"
#include "sys/files.h"
#include "sys/logger.h"

namespace wherry {
namespace {

constexpr int kKilled = 128 + SIGKILL;
constexpr int kNeverStarted = 128;

void describe_stdio(const StdioUris& uris, auto& message) {
  message.set_stdin_uri(uris.input);
  message.set_stdout_uri(uris.output);
  message.set_stderr_uri(uris.error);
  message.set_terminal(uris.terminal);
}

template <typename Event>
Event ending_of(const std::string& container, const Task& task) {
  Event event;
  event.set_container_id(container);
  event.set_pid(task.pid);
  event.set_exit_status(task.exit_status);
  *event.mutable_exited_at() = to_timestamp(task.exited_at.value_or(WallTime()));
  return event;
}

}  // namespace

// Make one only straight after Turn::wait.
class Container::Turn {
 public:
  static Async<> wait(Container& container) {
    co_await container.changed_.until([&] { return !container.busy_; });
    if (container.removed_) fail(Code::NotFound, "there is no container {}", container.id_);
  }

  explicit Turn(Container& container) : container_(container) { container.busy_ = true; }
  Turn(const Turn&) = delete;
  Turn& operator=(const Turn&) = delete;
  ~Turn() {
    container_.busy_ = false;
    container_.changed_.notify();
  }

 private:
  Container& container_;
};

Container::Container(Node& node, Children& children, Events& events, const pb::CreateRequest& request)
    : node_(node),
      children_(children),
      events_(events),
      id_(request.id()),
      bundle_(request.bundle()),
      first_(std::make_shared<Task>()),
      changed_(children.loop()) {
  first_->uris = stdio_uris(request);
  first_->state = TaskState::Creating;
}

std::shared_ptr<Task> Container::find(const std::string& exec_id) const {
  if (exec_id.empty()) return first_;
  const auto exec = execs_.find(exec_id);
  if (exec == execs_.end()) fail(Code::NotFound, "the container {} has no exec {}", id_, exec_id);
  return exec->second;
}

void Container::notice(std::string_view topic, std::string_view type, const Task* exec) {
  pb::TaskNotice event;
  event.set_container_id(id_);
  if (exec != nullptr) {
    event.set_exec_id(exec->exec_id);
    event.set_pid(exec->pid);
  }
  events_.publish(topic, type, event);
}

// The caller goes on before anything that waits for `setting_up` to clear, so its event comes first.
Async<> Container::set_up(Task& task, const TraceContext& trace, std::function<void(const Cancellation&)> job) {
  const Cancellation& cancellation = task.setting_up.emplace();
  std::exception_ptr failure;
  try {
    co_await children_.offload(id_, trace, [&] { job(cancellation); });
  } catch (...) {
    failure = std::current_exception();
  }
  task.setting_up.reset();
  changed_.notify();
  if (failure) std::rethrow_exception(failure);
}

// What can fail comes first, so that a failure drops `launched`, which kills its process.
void Container::adopt(const std::shared_ptr<Task>& task, Launched launched) {
  if (task->size && launched.stdio.console) resize_terminal(launched.stdio.console.get(), *task->size);
  task->stdio = Stdio::begin(children_, std::move(launched.stdio));
  if (task->input_closed) task->stdio->close_input();
  task->pid = launched.process.pid();
  task->child.emplace(children_, std::move(launched.process));
  detach(children_.loop(), watch(shared_from_this(), task));
}

Async<pid_t> Container::create(const pb::CreateRequest& request, const TraceContext& trace) {
  const Turn turn(*this);
  Created created;
  std::exception_ptr failure;
  try {
    co_await set_up(*first_, trace, [&](const Cancellation& cancellation) {
      created = create_container(node_, request, cancellation);
    });
    oom_ = OomWatch::begin(children_.loop(), created.workload->cgroup(), [this] { notice("oom", "TaskOOM"); });
    adopt(first_, std::move(created.first));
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
    mark_stopped(*first_, doomed_ ? kKilled : kNeverStarted);
    std::rethrow_exception(failure);
  }
  workload_ = std::move(created.workload);
  cgroup_ = workload_->cgroup();
  has_own_pid_namespace_ = created.has_own_pid_namespace;
  first_->state = TaskState::Created;
  if (doomed_) first_->signal(SIGKILL);
  unmounting_ = !created.needs_host_mount;
  if (unmounting_) detach(children_.loop(), release_host_mount(shared_from_this()));

  pb::TaskCreate event;
  event.set_container_id(id_);
  event.set_bundle(bundle_);
  *event.mutable_rootfs() = request.rootfs();
  describe_stdio(first_->uris, *event.mutable_io());
  event.set_pid(pid());
  events_.publish("create", "TaskCreate", event);
  co_return pid();
}

// Every mount left on the host is copied into each new mount namespace, so starts would slow down as the node fills.
Async<> Container::release_host_mount(std::shared_ptr<Container> /*keep_alive*/) {
  co_await try_offload([&] { unmount_rootfs(bundle_); });
  unmounting_ = false;
  changed_.notify();
}

// For work that no call waits for, so that a failure can only be logged.
Async<> Container::try_offload(std::function<void()> job) {
  const TraceContext untraced;
  try {
    co_await children_.offload(id_, untraced, [&] { job(); });
  } catch (const std::exception& error) {
    log_about(id_, LogLevel::Error, error.what());
  }
}

void Container::add_exec(const pb::ExecRequest& request) {
  if (request.exec_id().empty() || request.spec().value().empty())
    fail(Code::InvalidArgument, "an exec needs an id and a process");
  if (execs_.contains(request.exec_id()))
    fail(Code::AlreadyExists, "the container {} already has an exec {}", id_, request.exec_id());
  require_allowed(TaskAction::Exec, first_->state, id_);
  const auto task = execs_[request.exec_id()] = std::make_shared<Task>();
  task->exec_id = request.exec_id();
  task->uris = stdio_uris(request);
  task->process_json = request.spec().value();
  notice("exec-added", "TaskExecAdded", task.get());
}

Async<pid_t> Container::start(const std::string& exec_id, const TraceContext& trace) {
  const auto task = find(exec_id);
  if (task == first_) {
    co_await start_first(trace);
  } else {
    co_await start_exec(task, trace);
  }
  co_return task->pid;
}

Async<> Container::start_first(const TraceContext& trace) {
  co_await Turn::wait(*this);
  const Turn turn(*this);
  require_allowed(TaskAction::Start, first_->is_alive() ? first_->state : TaskState::Stopped, id_);
  first_->stdio->on_start();
  try {
    if (!workload_->start_at_once()) {
      co_await set_up(*first_, trace, [&](const Cancellation& cancellation) { workload_->start(cancellation); });
    }
  } catch (...) {
    first_->signal(SIGKILL);
    throw;
  }
  first_->state = TaskState::Running;
  pb::TaskStart event;
  event.set_container_id(id_);
  event.set_pid(pid());
  events_.publish("start", "TaskStart", event);
}

Async<> Container::start_exec(std::shared_ptr<Task> task, const TraceContext& trace) {
  require_allowed(TaskAction::Start, task->setting_up ? TaskState::Running : task->state, task->exec_id);
  require_allowed(TaskAction::Exec, first_->is_alive() ? first_->state : TaskState::Stopped, id_);
  const Fd container = duplicate(first_->pidfd());
  const std::string process_json = std::exchange(task->process_json, {});
  Launched launched;
  try {
    co_await set_up(*task, trace, [&](const Cancellation& cancellation) {
      launched.stdio = open_stdio(task->uris, id_, node_.name_space, &cancellation);
      workload_->exec(launched, process_json, task->uris.terminal, container.get(), cancellation);
    });
    adopt(task, std::move(launched));
  } catch (...) {
    mark_stopped(*task, kNeverStarted);
    throw;
  }
  task->state = TaskState::Running;
  task->stdio->on_start();
  if (task->early_signal != 0) task->signal(task->early_signal);
  notice("exec-started", "TaskExecStarted", task.get());
}

Async<> Container::watch(std::shared_ptr<Container> /*keep_alive*/, std::shared_ptr<Task> task) {
  if (!task->child) co_return;
  const ExitStatus status = co_await task->child->exit();
  oom_->on_exit(status.signal == SIGKILL);
  if (task == first_) co_await end_execs();
  co_await changed_.until([&] { return !task->setting_up; });
  mark_stopped(*task, status.number());
  auto event = ending_of<pb::TaskExit>(id_, *task);
  event.set_id(task == first_ ? id_ : task->exec_id);
  events_.publish("exit", "TaskExit", event);
  log_about(id_, LogLevel::Debug, text("process {} {}", task->pid, status.describe()));
}

// Nothing outlives the first process, and its exit is reported last.
Async<> Container::end_execs() {
  for (const auto& [exec_id, exec] : execs_) exec->interrupt(SIGKILL);
  if (!has_own_pid_namespace_) co_await try_offload([&] { cgroup().kill_and_wait(); });
  co_await changed_.until([&] {
    return std::ranges::none_of(
        execs_, [](const auto& exec) { return exec.second->setting_up || exec.second->state == TaskState::Running; });
  });
}

void Container::mark_stopped(Task& task, int exit_status) {
  task.state = TaskState::Stopped;
  task.exit_status = exit_status;
  task.exited_at = std::chrono::system_clock::now();
  if (task.stdio) task.stdio->on_exit();
  changed_.notify();
}

// Under cgroup v1 a frozen process cannot die.
void Container::thaw_for_kill() {
  if (doomed_ && first_->state == TaskState::Paused && first_->is_alive()) cgroup().set_frozen(false);
}

void Container::kill(const std::string& exec_id, int signal, bool all) {
  if (signal < 0 || signal > SIGRTMAX) fail(Code::InvalidArgument, "{} is not a signal", signal);
  const auto task = find(exec_id);
  if (task->state == TaskState::Stopped || (task->child && !task->is_alive()))
    fail(Code::NotFound, "process already finished");
  if (!task->child && !task->setting_up)
    fail(Code::FailedPrecondition, "cannot signal {}: it has not started", exec_id);

  if (task == first_) doomed_ |= signal == SIGKILL || (signal != 0 && !task->child);
  if (task == first_ && task->child && all) cgroup().signal_all(signal);
  if (task != first_ || !task->child || !all || signal == SIGKILL) task->interrupt(signal);
  thaw_for_kill();
}

Async<std::shared_ptr<const Task>> Container::wait(const std::string& exec_id) {
  const auto task = find(exec_id);
  co_await changed_.until([&] { return task->state == TaskState::Stopped; });
  co_return task;
}

Async<> Container::stop_if_created(Task& task) {
  if (!task.child) {
    if (task.state != TaskState::Stopped) mark_stopped(task, 0);
    co_return;
  }
  task.signal(SIGKILL);
  co_await changed_.until([&] { return task.state == TaskState::Stopped; });
}

Async<std::shared_ptr<const Task>> Container::remove(const std::string& exec_id, const TraceContext& trace) {
  const auto task = find(exec_id);
  if (task->setting_up && !task->child) kill(exec_id, SIGKILL, false);
  if (task != first_) {
    co_await changed_.until([&] { return !task->setting_up; });
    // One that has been reaped, or killed while it was set up, is as good as stopped.
    if (task->is_alive() && task->early_signal != SIGKILL) require_allowed(TaskAction::Delete, task->state, exec_id);
    co_await stop_if_created(*task);
    if (task->stdio) co_await task->stdio->close();
    if (find(exec_id) == task) execs_.erase(exec_id);
    co_return task;
  }

  co_await Turn::wait(*this);
  const Turn turn(*this);
  if (!task->child) co_return task;  // Create failed, and cleaned up.
  if (task->is_alive()) require_allowed(TaskAction::Delete, task->state, id_);
  co_await stop_if_created(*task);
  for (const auto execs = execs_; const auto& entry : execs) {
    co_await stop_if_created(*entry.second);
    if (entry.second->stdio) co_await entry.second->stdio->close();
  }
  co_await task->stdio->close();
  co_await changed_.until([&] { return !unmounting_; });
  oom_->stop();
  // Its files may be the last hold on the container's root, and releasing that can wait for the disk.
  std::unique_ptr<Workload> workload = std::move(workload_);
  co_await children_.offload(id_, trace, [&] {
    workload.reset();
    destroy_container(bundle_);
  });
  removed_ = true;
  events_.publish("delete", "TaskDelete", ending_of<pb::TaskDelete>(id_, *task));
  co_return task;
}

Async<> Container::set_paused(bool paused, const TraceContext& trace) {
  co_await Turn::wait(*this);
  const Turn turn(*this);
  require_allowed(paused ? TaskAction::Pause : TaskAction::Resume, first_->state, id_);
  co_await children_.offload(id_, trace, [&] { workload_->set_paused(paused); });
  if (first_->state == TaskState::Stopped) fail(Code::FailedPrecondition, "{} has stopped", id_);
  first_->state = paused ? TaskState::Paused : TaskState::Running;
  notice(paused ? "paused" : "resumed", paused ? "TaskPaused" : "TaskResumed");
  thaw_for_kill();
}

Async<> Container::update(const std::string& resources_json, const TraceContext& trace) {
  co_await Turn::wait(*this);
  const Turn turn(*this);
  require_allowed(TaskAction::Update, first_->state, id_);
  co_await children_.offload(id_, trace, [&] { workload_->update(resources_json); });
}

void Container::close_input(const std::string& exec_id) {
  const auto task = find(exec_id);
  task->input_closed = true;
  if (task->stdio) task->stdio->close_input();
}

void Container::resize(const std::string& exec_id, ConsoleSize size) {
  const auto task = find(exec_id);
  task->size = size;
  if (task->stdio) task->stdio->resize(size);
}

pb::StateResponse Container::describe(const std::string& exec_id) const {
  const auto task = find(exec_id);
  pb::StateResponse response;
  response.set_id(task == first_ ? id_ : exec_id);
  response.set_exec_id(exec_id);
  response.set_bundle(bundle_);
  response.set_pid(task->pid);
  const bool frozen = first_->state == TaskState::Paused && task->state == TaskState::Running;
  response.set_status(static_cast<std::uint32_t>(frozen ? TaskState::Paused : task->state));
  describe_stdio(task->uris, response);
  response.set_exit_status(task->exit_status);
  if (task->exited_at) *response.mutable_exited_at() = to_timestamp(*task->exited_at);
  return response;
}

pb::PidsResponse Container::processes() const {
  std::vector<pid_t> pids = cgroup().processes();
  // After a restart containerd deletes a task that lists no process, and its exit code would be lost.
  if (pids.empty()) pids.push_back(pid());
  pb::PidsResponse response;
  for (const pid_t listed : pids) {
    pb::ProcessInfo& info = *response.add_processes();
    info.set_pid(listed);
    const auto exec = std::ranges::find_if(
        execs_, [&](const auto& entry) { return entry.second->is_alive() && entry.second->pid == listed; });
    if (exec == execs_.end()) continue;
    pb::ProcessDetails details;
    details.set_exec_id(exec->first);
    *info.mutable_info() = to_any("containerd.runc.v1.ProcessDetails", details.SerializeAsString());
  }
  return response;
}

// systemd removes a scope as soon as it is empty, so a stopped task answers with the last reading.
const pb::Any& Container::metrics() {
  pb::Any reading = read_metrics(cgroup());
  if (last_metrics_.type_url().empty() || first_->is_alive() || cgroup().read("memory.stat"))
    last_metrics_ = std::move(reading);
  return last_metrics_;
}

const Cgroup& Container::cgroup() const {
  if (!cgroup_) fail(Code::NotFound, "the container {} is still being created", id_);
  return *cgroup_;
}

}  // namespace wherry
