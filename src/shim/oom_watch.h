// Notices the kernel's OOM kills in a cgroup, each once.
#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "jail/cgroup/cgroup.h"
#include "rpc/async.h"

namespace wherry {

class OomWatch {
 public:
  static std::shared_ptr<OomWatch> begin(Loop& loop, const Cgroup& cgroup, std::function<void()> on_kill);
  OomWatch(Cgroup cgroup, std::function<void()> on_kill);

  // A notification can arrive after the exit that it explains, so each exit asks.
  void on_exit(bool by_sigkill);
  void stop();

 private:
  static Async<> watch(std::shared_ptr<OomWatch> self);
  bool look();

  Cgroup cgroup_;
  std::function<void()> on_kill_;
  std::optional<Stream> notices_;
  std::uint64_t kills_ = 0;
  bool suspected_ = false;
};

}  // namespace wherry
