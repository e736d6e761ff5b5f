// The shim's threads and child processes, as the event loop sees them.
//
// Every child has one owner, who reaps it: a Child on the loop, or a Process in a job. The shim is also a subreaper, so
// strays can be handed to it. Those are collected only while no job runs, when any child without a Child is a stray.
#pragma once

#include <functional>
#include <set>
#include <string>

#include "rpc/async.h"
#include "sys/process.h"
#include "sys/span.h"

namespace wherry {

class Children {
 public:
  // Call before starting threads.
  explicit Children(Loop& loop);

  Loop& loop() { return loop_; }

  // Runs blocking work on a thread of its own, so that one stuck container holds up no other. An exception passes to
  // the caller, who must give any Process that comes out to a Child before it next waits.
  Async<> offload(const std::string& container, const TraceContext& trace, std::function<void()> job);

 private:
  friend class Child;

  Async<> watch_exits(Fd signals);
  void collect_strays();
  Async<> trim_soon();

  Loop& loop_;
  Condition child_ended_;
  int jobs_ = 0;
  bool trim_pending_ = false;
  std::set<pid_t> owned_;
};

class Child {
 public:
  Child(Children& children, Process process);
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;
  ~Child();

  bool running() const { return static_cast<bool>(process_); }
  const Process& process() const { return process_; }
  void signal(int number) const { process_.signal(number); }

  // Waits for the end, and reaps.
  Async<ExitStatus> exit();

 private:
  Children& children_;
  Process process_;
};

}  // namespace wherry
