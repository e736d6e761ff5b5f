// A thread with a root folder of its own, for a library that opens files by names which mean something else, or
// nothing, in the container. Threads that it starts share that root.
//
// Changing a root takes privilege, so the thread starts before the jail drops its own. It confines itself at once, and
// runs nothing else until it is given its one job.
#pragma once

#include <functional>
#include <future>
#include <string>

#include "jail/privileges.h"

namespace wherry {

class RootedThread {
 public:
  // `root` must be a detached mount, so that `..` leads nowhere. It and `privileges` are borrowed until the thread is
  // confined. `purpose` completes "start a thread to ...".
  RootedThread(int root, const Privileges& privileges, const std::string& purpose);
  RootedThread(const RootedThread&) = delete;
  RootedThread& operator=(const RootedThread&) = delete;
  ~RootedThread();

  // Returns the thread's id.
  pid_t await_confinement();

  // The thread ends with the job. The result holds the job's exception, and need not be waited for.
  std::future<void> give(std::function<void()> job);

 private:
  std::future<pid_t> confined_;
  std::promise<std::packaged_task<void()>> job_;
  bool has_job_ = false;
};

}  // namespace wherry
