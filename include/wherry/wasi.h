// WASI preview 1 for core modules, under its present name and as `wasi_unstable`, with WasmEdge's socket calls. It
// enforces `preopens`, `network` and `allowed_hosts`. An engine only binds the functions that its guest imports.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "wherry/engine.h"

namespace wherry {

// The guest's linear memory as it is during one call. Empty if it has none.
using GuestMemory = std::span<std::uint8_t>;

enum class ValueType : std::uint8_t { I32, I64 };

class WasiFunction {
 public:
  static constexpr std::size_t kMostParameters = 9;

  virtual std::span<const ValueType> parameters() const = 0;
  virtual bool returns_i32() const = 0;

  // Takes one number for each parameter; an i32's upper half is ignored. `proc_exit` ends the process.
  virtual std::uint32_t call(GuestMemory memory, const std::uint64_t* arguments) const noexcept = 0;

 protected:
  ~WasiFunction() = default;
};

// For one guest, on one thread.
class Wasi {
 public:
  // For EngineInfo.
  static constexpr Enforced kEnforces{.preopens = true, .network = true, .allowed_hosts = true};
  static std::vector<ProvidedImport> imports();

  static bool provides(std::string_view module);

  // Opens the preopens, so it belongs in Engine::run. Borrows the context.
  explicit Wasi(const RuntimeContext& context);
  Wasi(const Wasi&) = delete;
  Wasi& operator=(const Wasi&) = delete;
  ~Wasi();

  // The function for an import, which lives as long as this. Some names come in two forms, and the import's number of
  // parameters picks one. Throws if there is none.
  const WasiFunction& bind(std::string_view module, std::string_view name, std::size_t parameter_count);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace wherry
