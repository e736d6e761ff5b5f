// Usage: bench-driver PLAN.json
// Speaks the Task API to any shim in containerd's place, so that containerd's own cost is left out.
#include <csignal>
#include <cstdio>
#include <map>

#include "shim.h"
#include "tasks.h"

int main(int argc, char** argv) try {
  using namespace wherry::bench;
  if (argc != 2) throw std::invalid_argument("usage: bench-driver PLAN.json");
  const std::map<std::string, void (*)(const Plan&, Samples&)> modes{{"one-shim", run_in_one_shim},
                                                                     {"own-shims", run_in_own_shims},
                                                                     {"calls", run_other_calls},
                                                                     {"bare", run_bare},
                                                                     {"cri-stats", run_cri_stats}};
  const Plan plan = read_plan(argv[1]);
  (void)std::signal(SIGPIPE, SIG_IGN);
  discard_events(plan);
  Samples samples;
  modes.at(plan.mode)(plan, samples);
  return 0;
} catch (const std::exception& error) {
  (void)std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
