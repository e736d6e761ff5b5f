#include "config.h"

#include "errors.h"

namespace wherry {

wasmtime::Config make_config(const Options& options, bridge::Outline outline) {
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

  // Both cost speed, so only the guests that need them get them. Epochs let a server interrupt a request.
  config.epoch_interruption(outline.handler);
  config.concurrency_support(outline.concurrent);

  // Wasm backtraces follow frame pointers. Only native debuggers would read these tables.
  config.native_unwind_info(false);
  return config;
}

wasmtime::Engine make_runtime_engine(const Options& options, bridge::Outline outline, const bridge::Pool* pool) {
  wasm_engine_t* engine = nullptr;
  throw_if(bridge::wherry_runtime_engine_new(make_config(options, outline).capi(), pool, &engine),
           Code::ResourceExhausted, "start Wasmtime");
  return wasmtime::Engine(engine);
}

}  // namespace wherry
