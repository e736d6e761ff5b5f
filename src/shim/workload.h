// What differs between a container in Wherry's jail and one under crun or runc. Every call may block.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "bootstrap.pb.h"
#include "jail/cgroup/cgroup.h"
#include "options/options.h"
#include "rpc/roles.h"
#include "shim/stdio_files.h"
#include "wherry/engine.h"

namespace wherry {

// What all of a shim's containers share. Outside Kubernetes, each container is a pod of its own.
struct Pod {
  const Engine& engine;
  const EngineInfo engine_info;
  const std::string name_space;
  const std::string containerd_address;
  Executables executables{};
};

struct Launched {
  Process process;
  StdioFiles stdio;
};

class Workload {
 public:
  Workload() = default;
  Workload(const Workload&) = delete;
  Workload& operator=(const Workload&) = delete;
  virtual ~Workload() = default;

  // Leaves the first process waiting for start().
  virtual void create(Launched& first, bool terminal, const Cancellation& cancellation) = 0;
  virtual void start(const Cancellation& cancellation) = 0;

  // Does what start() does and returns true, if that cannot block.
  virtual bool start_at_once() { return false; }

  // Several may run at once. `container` is a pidfd of the first process.
  virtual void exec(Launched& exec, const std::string& process_json, bool terminal, int container,
                    const Cancellation& cancellation) const = 0;

  virtual void set_paused(bool paused) const = 0;
  virtual void update(const std::string& resources_json) const = 0;
  virtual const Cgroup& cgroup() const = 0;
};

// What a container is made from.
struct Blueprint {
  std::string id;
  std::string bundle;
  Spec spec;
  Settings settings;
  Deadline deadline = kNever;  // That of the call which creates it.
};

std::unique_ptr<Workload> make_pause_workload(Pod& pod, Blueprint blueprint);

struct FoundSource {
  Source source;
  std::optional<std::string> fixed_sha256{};  // Of a file that cannot change.
};

// `find_source` is called during create(), while the jail builds itself.
using SourceFinder = std::function<FoundSource()>;
std::unique_ptr<Workload> make_jailed_workload(Pod& pod, Blueprint blueprint, SourceFinder find_source);
std::unique_ptr<Workload> make_native_workload(Pod& pod, Blueprint blueprint, const pb::RuncOptions& runc);

}  // namespace wherry
