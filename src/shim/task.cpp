#include "shim/task.h"

#include <csignal>

#include "sys/logger.h"

namespace wherry {
namespace {

constexpr int kKilled = 128 + SIGKILL;
constexpr int kFailedToLaunch = 128;

}  // namespace

Task::Task(Children& children, std::string container_id, std::string exec_id, StdioUris uris)
    : children_(children),
      container_id_(std::move(container_id)),
      exec_id_(std::move(exec_id)),
      uris_(std::move(uris)),
      life_(exec_id_.empty() ? TaskState::Launching : TaskState::Added),
      changed_(children.loop()) {}

void Task::reach(TaskState next) {
  life_.reach(next);
  changed_.notify();
}

Async<> Task::set_up(const TraceContext& trace, std::function<void(const Cancellation&)> job) {
  const Cancellation& cancellation = job_.emplace();
  std::exception_ptr failure;
  try {
    co_await children_.offload(container_id_, trace, [&] { job(cancellation); });
  } catch (...) {
    failure = std::current_exception();
  }
  job_.reset();
  changed_.notify();
  if (failure) std::rethrow_exception(failure);
}

void Task::adopt(Launched launched, SignalSender sender) {
  if (size_ && launched.stdio.console) resize_terminal(launched.stdio.console.get(), *size_);
  stdio_ = Stdio::begin(children_, std::move(launched.stdio));
  if (input_closed_) stdio_->close_input();
  signal_sender_ = sender;
  pid_ = launched.process.pid();
  child_.emplace(children_, std::move(launched.process));
  // The job may have finished before it saw that it was cancelled.
  if (state() == TaskState::Killed) signal(SIGKILL);
}

void Task::fail_launch() { stop(state() == TaskState::Killed ? kKilled : kFailedToLaunch); }

void Task::signal(int number) {
  if (is_alive()) signal_sender_(pidfd(), number);
  const bool is_fatal = number == SIGKILL || (number != 0 && !child_);
  if (!is_fatal) return;
  if (job_) job_->cancel();
  reach(TaskState::Killed);
}

void Task::close_input() {
  input_closed_ = true;
  if (stdio_) stdio_->close_input();
}

void Task::resize(ConsoleSize size) {
  size_ = size;
  if (stdio_) stdio_->resize(size);
}

Async<ExitStatus> Task::reap() {
  if (!child_) fail(Code::Internal, "{} has no process", id());
  const ExitStatus status = co_await child_->exit();
  log_about(container_id_, LogLevel::Debug, text("process {} {}", pid_, status.describe()));
  reach(TaskState::Exited);
  co_return status;
}

void Task::stop(int exit_status) {
  ending_ = {exit_status, std::chrono::system_clock::now()};
  if (stdio_) stdio_->on_exit();
  reach(TaskState::Stopped);
}

Async<> Task::until_stopped() {
  co_await changed_.until([this] { return status() == TaskStatus::Stopped; });
}

Async<> Task::until_settled() {
  co_await changed_.until([this] { return !job_ && state() != TaskState::Killed; });
}

Async<> Task::wind_up() {
  if (state() == TaskState::Added) {
    stop(0);
  } else if (state() < TaskState::Killed) {
    signal(SIGKILL);
  }
  co_await until_stopped();
  if (stdio_) co_await stdio_->close();
}

}  // namespace wherry
