#include "jail/rooted_thread.h"

#include <sched.h>

#include <system_error>
#include <thread>

#include "jail/root.h"
#include "sys/fail.h"

namespace wherry {

RootedThread::RootedThread(int root, const Privileges& privileges, const std::string& purpose) {
  std::promise<pid_t> confined;
  confined_ = confined.get_future();
  auto live = [root, &privileges, confined = std::move(confined), next = job_.get_future()]() mutable {
    try {
      check(::unshare(CLONE_FS), "give a thread a root of its own");
      change_root(root);
      privileges.drop_in_this_thread().throw_if_any();
    } catch (const Error&) {
      confined.set_exception(std::current_exception());
      return;
    }
    confined.set_value(::gettid());
    if (auto job = next.get(); job.valid()) job();
  };
  try {
    std::thread(std::move(live)).detach();
  } catch (const std::system_error& error) {
    fail(Code::ResourceExhausted, "start a thread to {}: {}; raise the container's pids limit", purpose,
         error.code().message());
  }
}

RootedThread::~RootedThread() {
  if (confined_.valid()) confined_.wait();
  if (!has_job_) job_.set_value({});
}

pid_t RootedThread::await_confinement() { return confined_.get(); }

std::future<void> RootedThread::give(std::function<void()> job) {
  std::packaged_task<void()> task(std::move(job));
  std::future<void> result = task.get_future();
  job_.set_value(std::move(task));
  has_job_ = true;
  return result;
}

}  // namespace wherry
