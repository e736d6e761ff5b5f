// Threads for work that blocks. A job never waits for another: if no thread is free, a new one starts. A thread ends
// soon after its last job, so a burst shares a few and an idle process has none.
#pragma once

#include <functional>

namespace wherry {

// Returns at once. `job` must not throw.
void run_on_worker(std::function<void()> job);

}  // namespace wherry
