#include "config.h"

namespace wherry {

wasmtime::Config make_config(const Options& options) {
  wasmtime::Config config;

  // A proposal that builds on another goes with it.
  const bool simd = options.enabled(Proposal::Simd);
  const bool function_references = options.enabled(Proposal::FunctionReferences);
  config.wasm_simd(simd);
  config.wasm_relaxed_simd(simd && options.enabled(Proposal::RelaxedSimd));
  config.wasm_function_references(function_references);
  config.wasm_gc(function_references && options.enabled(Proposal::Gc));
  config.wasm_threads(options.enabled(Proposal::Threads));
  config.shared_memory(options.enabled(Proposal::Threads));
  config.wasm_exceptions(options.enabled(Proposal::Exceptions));
  config.wasm_tail_call(options.enabled(Proposal::TailCall));
  config.wasm_memory64(options.enabled(Proposal::Memory64));
  config.wasm_multi_memory(options.enabled(Proposal::MultiMemory));
  config.wasm_wide_arithmetic(options.enabled(Proposal::WideArithmetic));

  // Wasm backtraces follow frame pointers. Only native debuggers would read these tables.
  config.native_unwind_info(false);
  return config;
}

}  // namespace wherry
