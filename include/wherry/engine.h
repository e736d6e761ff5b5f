// What a shim author implements. The library does the rest: containerd's protocol, images, the cache and the jail.
//
// The methods run in different processes, so no state passes between them except from prepare() to run(). Keep the
// constructor, info() and compiler_settings() cheap: they run in every shim. Report failures by throwing Error.
#pragma once

#include <cstdint>
#include <string>
#include <variant>
#include <vector>

#include "wherry/blob.h"
#include "wherry/error.h"
#include "wherry/options.h"
#include "wherry/runtime_context.h"

namespace wherry {

// The media types of layers that hold Wasm.
std::vector<std::string> wasm_layer_types();

enum class Compilation : std::uint8_t {
  None,        // The engine runs the source.
  Required,    // A guest starts once its code is compiled.
  Background,  // A guest starts without compiled code the first time, unless the options say to wait.
};

struct EngineInfo {
  std::string name;  // As in `io.containerd.NAME.v1`.
  std::string version;
  std::vector<std::string> layer_types = wasm_layer_types();
  bool runs_components = false;
  Compilation compilation = Compilation::None;

  // Other executables that call shim_main, for an engine whose library is too heavy to load in every shim. A relative
  // path starts at the folder of the shim's executable. Empty means the shim's executable itself.
  std::string runner{};
  std::string compiler{};
};

struct CompileInput {
  std::string name;  // A layer's title or digest, for messages.
  Blob blob;
};

struct CompileJob {
  // The Wasm to run. For a component, the image's other components follow.
  std::vector<CompileInput> inputs;
  Options options;
  int output_fd = -1;  // An empty file for the compiled code.

  void write(Bytes code) const;
};

// What the jail must add to the container for the engine's sake.
struct Needs {
  bool cpu_info = false;  // /proc/cpuinfo and /sys/devices/system/cpu, read-only.
};

struct Exit {
  int code = 0;
};

// Goes to the container's stderr, and the task exits with 134.
struct Trap {
  std::string message;
};

using Outcome = std::variant<Exit, Trap>;

class Engine {
 public:
  Engine() = default;
  Engine(const Engine&) = delete;
  Engine& operator=(const Engine&) = delete;
  virtual ~Engine() = default;

  virtual EngineInfo info() const = 0;

  // Whatever else decides the compiled code. The cache key already covers the inputs, the engine's name and version,
  // the proposals and the CPU's features.
  virtual std::string compiler_settings(const Options& /*options*/) const { return {}; }

  // Runs as nobody, with no network and no files but an empty, private /tmp, its working directory. Libraries must be
  // loaded already. An Error fails the container's creation.
  virtual void compile(const CompileJob& /*job*/) {}

  // Runs as root in the container's namespaces and cgroup while the host's files are still visible. Load compiled code
  // and host libraries here; open no path that the container names and run no guest code. An Error fails the
  // container's creation, except that Code::DataLoss has the source compiled afresh, once.
  virtual Needs prepare(const RuntimeContext& /*context*/) { return {}; }

  // Runs fully confined, with the container's root, working directory and stdio. An Error goes to the container's
  // stderr, and the task exits with 1. The process ends on return without running destructors.
  virtual Outcome run(const RuntimeContext& context) = 0;
};

}  // namespace wherry
