// What the driver is asked to run, and the samples that it takes.
#pragma once

#include <mutex>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "sys/deadline.h"
#include "task.pb.h"

namespace wherry::bench {

// A container that containerd has on record. The driver makes task after task of it.
struct Container {
  std::string id;
  std::string spec;
  std::vector<pb::Mount> rootfs;
};

struct Plan {
  std::string mode;
  std::string shim;
  std::string containerd_namespace;
  std::string containerd_address;
  std::string folder;                 // Empty, for bundles and sockets.
  std::vector<Container> containers;  // One for each task that runs at a time.
  int count = 0;
  std::string expected_output;
  std::string exec_process;

  std::string events_address() const { return folder + "/events"; }
};

Plan read_plan(const std::string& path);

// Prints a `NAME VALUE` line for each sample when it goes, so that no measurement waits for output.
class Samples {
 public:
  Samples() = default;
  Samples(const Samples&) = delete;
  Samples& operator=(const Samples&) = delete;
  ~Samples();

  void add(std::string_view name, double value);

  // Adds the milliseconds that `action` took.
  template <typename Action>
  void time(std::string_view name, const Action& action) {
    const auto start = Clock::now();
    action();
    add(name, std::chrono::duration<double, std::milli>(Clock::now() - start).count());
  }

 private:
  std::mutex mutex_;
  std::vector<std::pair<std::string, double>> samples_;
};

}  // namespace wherry::bench
