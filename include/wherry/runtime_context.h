// Everything an engine may know about the guest that it runs.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "wherry/blob.h"
#include "wherry/later_code.h"
#include "wherry/options.h"

namespace wherry {

struct Descriptor {
  std::string media_type;
  std::string digest;
  std::uint64_t size = 0;
  std::map<std::string, std::string> annotations;
};

// It may stand for a file of the container, whose path is then its title. If that file can change, it has no digest.
struct Layer {
  Descriptor descriptor;
  Blob blob;

  // Its title, or else its digest.
  std::string name() const;
};

// A file in the container. Read `blob`, not `path`: the name may have been given to another file since.
struct File {
  std::filesystem::path path;
  Blob blob;
};

// The image's layers whose media types the engine supports, in the manifest's order.
struct Oci {
  std::vector<Layer> layers;
  std::size_t entry = 0;  // The Wasm layer to run, or the engine's AppManifest.
};

using Source = std::variant<File, Oci>;

struct Entrypoint {
  std::string func;                 // The export to call: what follows `#` in arg0, or `_start`.
  std::optional<std::string> name;  // The file name in arg0, without its extension.
  std::optional<std::string> arg0;  // The first argument as the OCI spec has it.
  Source source;

  // The Wasm to run: the file, or the entry layer.
  const Blob& wasm() const;

  // Its path or its layer's title, for messages.
  std::string source_name() const;
};

// The container's limits when the guest started. Unset means none.
struct Limits {
  std::optional<std::uint64_t> memory_bytes;
  std::optional<double> cpus;
  std::optional<std::uint64_t> threads;
};

class RuntimeContext {
 public:
  struct Parts {
    std::vector<std::string> args;
    std::vector<std::string> envs;
    std::string cwd;
    Entrypoint entrypoint;
    std::optional<Blob> compiled;
    Options options;
    Limits limits;
    std::map<std::string, Blob> artifacts{};
    std::optional<LaterCode> later_code{};
  };

  explicit RuntimeContext(Parts parts) : parts_(std::move(parts)) {}

  const std::vector<std::string>& args() const { return parts_.args; }

  // `NAME=value` entries with distinct names: the spec's, plus `PWD` when the working directory is not `/`.
  const std::vector<std::string>& envs() const { return parts_.envs; }
  std::optional<std::string> env(std::string_view name) const;

  const std::string& cwd() const { return parts_.cwd; }
  const Entrypoint& entrypoint() const { return parts_.entrypoint; }

  // What Engine::compile wrote for this source. It is the only native code that an engine may load as a guest.
  const std::optional<Blob>& compiled() const { return parts_.compiled; }

  // The same for each of Engine::artifacts, by its name.
  const std::map<std::string, Blob>& artifacts() const { return parts_.artifacts; }

  // Set if some of that is Tier::Quick code.
  const std::optional<LaterCode>& later_code() const { return parts_.later_code; }

  const Options& options() const { return parts_.options; }
  const Limits& limits() const { return parts_.limits; }

 private:
  Parts parts_;
};

// A signal normally ends the guest at once with 128 plus its number. After this call, the first SIGTERM or SIGINT only
// makes the returned descriptor readable, so that a server can finish its work. The library keeps the descriptor.
int defer_termination();

}  // namespace wherry
