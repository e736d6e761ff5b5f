// What a shim author implements. The library does the rest: containerd's protocol, images, the cache and the jail.
//
// The methods run in different processes, so state passes only from prepare() to load() to run(). Keep the constructor
// and the const methods cheap: they run in every shim. Report failures by throwing Error.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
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
  Tiered,      // As Required, but a large guest starts on Tier::Quick code the first time, unless they say to wait.
};

enum class Tier : std::uint8_t {
  Optimised,
  Quick,  // Made sooner and slower to run, with the same results. If its compile fails, the guest waits for the other.
};

// The options that an engine holds its guests to. A container that sets one of the others is refused.
struct Enforced {
  bool preopens = false;
  bool network = false;
  bool allowed_hosts = false;
};

// What a guest may import: the name of a module, or of a component's interface. A final `*` stands for any ending.
struct ProvidedImport {
  std::string name;
  std::string plugin{};  // What must be installed for it, if it is not built in.
};

// For an engine that runs apps of several parts: where the document is that lists them. It is then the Oci's entry,
// whatever the command is.
struct AppManifest {
  // The media type of the layer that stands for `file`.
  static constexpr const char* kFileType = "application/vnd.wherry.manifest-file";

  std::string layer_type{};  // One of EngineInfo::layer_types.
  std::string file{};        // An absolute path, for an image without the engine's layers. See Engine::wasm_files.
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

  Enforced enforces{};
  std::vector<ProvidedImport> imports{};

  // The engine's own options, and those of other engines that may share its options file or its pods' annotations.
  std::vector<AnyOption> options{};
  std::vector<AnyOption> ignored_options{};

  std::string runtime_version = "v1";  // What ends `io.containerd.NAME.v1` and `containerd-shim-NAME-v1`.
  AppManifest manifest{};
  bool allows_exec = true;
};

// A part of an image that is compiled and cached by itself.
struct Artifact {
  std::string name;                 // For RuntimeContext::artifacts.
  std::vector<std::size_t> layers;  // Its inputs, by their place in Oci::layers.
};

struct CompileInput {
  std::string name;  // A layer's title or digest, for messages.
  Blob blob;
  std::string media_type{};  // Empty for a file.
};

struct CompileJob {
  // An Artifact's layers. By default the Wasm to run, then for a component the image's other components, and then the
  // layers of the engine's own types.
  std::vector<CompileInput> inputs;
  Options options;
  int output_fd = -1;  // An empty file for the compiled code.
  Tier tier = Tier::Optimised;

  void write(Bytes code) const;
};

// What the jail must provide for the engine's sake.
struct Needs {
  // For native plugins: /proc/cpuinfo and /sys/devices/system/cpu, read-only. Since nothing watches their paths, a
  // container that could receive a procfs from the host is then refused.
  bool cpu_info = false;
  bool blob_paths = false;  // Blob::path() resolves in load(), which then has a thread of its own and no other files.
  // The same without a thread, for a library that takes a relative path: load() has another working directory.
  bool relative_blob_paths = false;
  bool private_folder = false;  // See private_folder() in system.h.
};

struct Exit {
  int code = 0;
};

// Goes to the container's stderr, and the task exits with 134.
struct Trap {
  std::string message;
};

using Outcome = std::variant<Exit, Trap>;

// A line of `wherry doctor`.
struct Finding {
  enum class Level : std::uint8_t { Ok, Warning, Fault };

  Level level = Level::Ok;
  std::string subject;  // One word, such as "plugin".
  std::string text;
  std::string remedy{};
};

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

  // The absolute paths of the Wasm files that the text of AppManifest::file names. The library opens them with the
  // container's rights, as the layers after the entry. This runs as root, so parse only with bounded depth.
  virtual std::vector<std::string> wasm_files(std::string_view /*manifest*/) const { return {}; }

  // Splits an image into parts that are compiled separately, and at the same time. None means that it is compiled as
  // one, unless its entry is an AppManifest. This runs as root, so go by the layers' descriptors and parse no content.
  virtual std::vector<Artifact> artifacts(const Oci& /*image*/) const { return {}; }

  // The names of those that this guest can do without, which are then not compiled. As for wasm_files().
  virtual std::vector<std::string> unused_artifacts(const RuntimeContext& /*context*/) const { return {}; }

  // Runs as nobody, with no network and no files but an empty, private /tmp, its working directory. Libraries must be
  // loaded already. An Error fails the container's creation.
  virtual void compile(const CompileJob& /*job*/) {}

  // Runs as root in the container's namespaces and cgroup while the host's files are still visible. Load the host's
  // libraries here. Open no path that the container names, leave the compiled code alone, and read the guest only
  // through wasm.h or in a helper. An Error fails the container's creation.
  virtual Needs prepare(const RuntimeContext& /*context*/) { return {}; }

  // Runs fully confined. Load the compiled code or the source here, and run no guest code. An Error fails the
  // container's creation, except that Code::DataLoss has the source compiled afresh, once, and that
  // Code::Unavailable waits for the compile that is running in the background.
  virtual void load(const RuntimeContext& /*context*/) {}

  // Runs fully confined, with the container's root, working directory and stdio. An Error goes to the container's
  // stderr, and the task exits with 1. The process ends on return without running destructors.
  virtual Outcome run(const RuntimeContext& context) = 0;

  // What `wherry doctor` should say of this node. Runs on the host, in the runner's executable.
  virtual std::vector<Finding> diagnose(const Options& /*options*/) { return {}; }
};

}  // namespace wherry
