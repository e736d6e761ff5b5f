// A compiled module on Wasmer, linked with the library's WASI. Wasmer's own, with WASIX, is not offered.
#pragma once

#include <deque>

#include "api.h"
#include "wherry/module.h"

namespace wherry::wasmer {

class Module final : public CoreModule {
 public:
  // Throws Code::DataLoss.
  Module(const Options& options, Bytes compiled);

  std::optional<std::size_t> parameter_count(const std::string& function) const override;
  std::optional<Trap> instantiate(Wasi& wasi) override;
  std::optional<Trap> call(const std::string& function) override;

 private:
  struct Binding {
    const WasiFunction& function;
    const Module& module;
  };

  static wasm_trap_t* call_wasi(void* binding, const wasm_val_vec_t* values, wasm_val_vec_t* results);

  wasm_extern_t* define(Wasi& wasi, const wasm_importtype_t* import);
  std::optional<std::size_t> find_export(std::string_view name, wasm_externkind_t kind) const;

  wasm_store_t* store_;
  wasm_module_t* module_;
  wasm_exporttype_vec_t export_types_{};
  wasm_extern_vec_t exports_{};
  wasm_memory_t* memory_ = nullptr;  // Wasmer gives it only once the start function has run.
  std::deque<Binding> bindings_;
};

}  // namespace wherry::wasmer
