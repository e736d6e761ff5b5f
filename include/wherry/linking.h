// Refusing a guest that cannot link when its container is created, in words that say what to do. `wherry inspect`,
// `wherry cache warm` and `wherry run` get their verdicts from the same methods.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "wherry/engine.h"
#include "wherry/wasm.h"

namespace wherry {

enum class Occasion : std::uint8_t {
  Container,   // It is being created, or this is an exec in it.
  Inspection,  // The context has the image's command and environment, but the image's files are out of reach.
  Warming,     // The same, and a pod may bring another command: refuse only what no command could run.
};

// A second base class for an Engine. Without it, the library holds a guest only to the names in EngineInfo::imports,
// if there are any.
class Linking {
 public:
  // Runs before a compile, as root in the shim, with no compiled code in the context. Refuse only what is certain, and
  // read the guest only with read_linkage().
  virtual void check_names(const RuntimeContext& context, Occasion occasion) const = 0;

  // Runs after Engine::load, with the container's root and working directory. Bind the imports and find the entry, but
  // run no guest code. Code::Unimplemented says that only a container could tell.
  virtual void link(const RuntimeContext& context, Occasion occasion) = 0;

 protected:
  ~Linking() = default;
};

// Unset for text, and for what is malformed or too large to read cheaply. The engine is then left to judge.
std::optional<Linkage> read_linkage(const Blob& wasm);
std::optional<Linkage> try_read_linkage(Bytes wasm);

// Whether `pattern`, the name of a ProvidedImport, stands for `name`.
bool names_import(std::string_view pattern, std::string_view name);

// Collects all that keeps one guest from linking.
class LinkFaults {
 public:
  explicit LinkFaults(std::string guest) : guest_(std::move(guest)) {}

  void add_missing(const WasmImport& import);
  void add_mismatch(const WasmImport& import, const std::string& detail);

  // Compares an import with the host's function, whose type is written as WasmImport::type is.
  void expect_type(const WasmImport& import, const std::string& type);

  // Compares a module's imports with the library's WASI. `is_provided` is asked about those from other modules.
  void check_module(const Linkage& module, const std::function<bool(const WasmImport&)>& is_provided = {});

  // If there are any faults, throws them with advice, and then `remark`.
  void refuse(const std::string& remark = "") const;

 private:
  std::string guest_;
  std::vector<WasmImport> missing_;
  std::vector<std::string> mismatches_;
};

// The whole of check_names for an engine that gives modules the library's WASI and nothing else.
void check_wasi_module(const RuntimeContext& context, Occasion occasion);

// The same for the imports alone, in Engine::compile or load, where text has been assembled.
void check_wasi_imports(Bytes module, const std::string& name);

// Refuses a module that lacks the container's entry export, or whose export takes parameters.
void check_entry(const Linkage& module, const RuntimeContext& context, Occasion occasion);

}  // namespace wherry
