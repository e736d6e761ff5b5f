#include "shim/children.h"

#include <sys/resource.h>

#include "expect.h"

namespace wherry {
namespace {

Async<> exit_with(Child& child) {
  const ExitStatus status = co_await child.exit();
  ::_exit(status.number());
}

void await_a_child_without_descriptors() {
  Loop loop(1);
  Children children(loop);
  Child child(children, spawn({.args = {"/bin/sh", "-c", "/bin/sleep 0.1; exit 7"}}));
  loop.poll();
  const rlimit none{0, 0};
  ::setrlimit(RLIMIT_NOFILE, &none);
  detach(loop, exit_with(child));
  loop.run_for(std::chrono::seconds(60));
}

// In a process of its own, since Children takes over the signals and children of the one that it is in.
TEST(ChildrenDeathTest, ReportAnExitWhenNoDescriptorIsLeft) {
  EXPECT_EXIT(await_a_child_without_descriptors(), testing::ExitedWithCode(7), "");
}

}  // namespace
}  // namespace wherry
