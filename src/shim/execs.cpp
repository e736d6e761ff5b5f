#include "shim/execs.h"

#include <csignal>

#include "oci/json.h"
#include "shim/create.h"
#include "sys/files.h"

namespace wherry {
namespace {

// Clients ask for an exec's terminal in the request, and often copy the process from the container's.
std::string with_terminal(const std::string& process_json, bool terminal) {
  Json process = parse_json(process_json, "the exec's process");
  if (!process.is_object() || member_as<bool>(process, "terminal") == terminal) return process_json;
  process["terminal"] = terminal;
  return process.dump();
}

}  // namespace

std::shared_ptr<Task> Execs::find(const std::string& exec_id) const {
  const auto exec = execs_.find(exec_id);
  if (exec == execs_.end()) fail(Code::NotFound, "the container {} has no exec {}", first_.id(), exec_id);
  return exec->second.task;
}

std::vector<std::shared_ptr<Task>> Execs::all() const {
  std::vector<std::shared_ptr<Task>> tasks;
  tasks.reserve(execs_.size());
  for (const auto& [exec_id, exec] : execs_) tasks.push_back(exec.task);
  return tasks;
}

void Execs::add(const pb::ExecRequest& request) {
  if (request.exec_id().empty() || request.spec().value().empty())
    fail(Code::InvalidArgument, "an exec needs an id and a process");
  if (execs_.contains(request.exec_id()))
    fail(Code::AlreadyExists, "the container {} already has an exec {}", first_.id(), request.exec_id());
  first_.require(TaskAction::AddExec);
  const auto task = std::make_shared<Task>(children_, first_.id(), request.exec_id(), stdio_uris(request));
  execs_[request.exec_id()] = {task, request.spec().value()};
  events_.exec_added(*task);
}

Async<> Execs::start(Turn& turn, Task& exec, const Workload& workload, const TraceContext& trace) {
  exec.require(TaskAction::Start);
  const Fd container = duplicate(first_.pidfd());
  const std::string process_json = std::exchange(execs_.at(exec.exec_id()).process_json, {});
  exec.reach(TaskState::Launching);
  turn.end();

  Launched launched;
  try {
    co_await exec.set_up(trace, [&](const Cancellation& cancellation) {
      launched.stdio = open_stdio(exec.uris(), exec.container_id(), pod_.name_space, &cancellation);
      const bool terminal = exec.uris().terminal;
      workload.exec(launched, with_terminal(process_json, terminal), terminal, container.get(), cancellation);
    });
    exec.adopt(std::move(launched), first_.signal_sender());
  } catch (...) {
    exec.fail_launch();
    throw;
  }
  exec.reach(TaskState::Running);
  events_.started(exec);
}

Async<std::shared_ptr<Task>> Execs::remove(const std::string& exec_id) {
  const auto exec = find(exec_id);
  exec->require(TaskAction::Delete);
  co_await exec->wind_up();
  // Another Delete may have finished meanwhile, and the id may be a new exec's.
  exec->require(TaskAction::Delete);
  exec->reach(TaskState::Deleted);
  execs_.erase(exec_id);
  co_return exec;
}

Async<> Execs::settle() {
  for (const auto tasks = all(); const auto& exec : tasks) co_await exec->until_settled();
}

void Execs::kill() {
  for (const auto& exec : all()) {
    if (exec->state() != TaskState::Added) exec->signal(SIGKILL);
  }
}

Async<> Execs::until_none_runs() {
  for (const auto tasks = all(); const auto& exec : tasks) {
    if (exec->state() != TaskState::Added) co_await exec->until_stopped();
  }
}

Async<> Execs::wind_up() {
  for (const auto tasks = all(); const auto& exec : tasks) co_await exec->wind_up();
}

}  // namespace wherry
