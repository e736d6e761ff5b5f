#include "config.h"

#include <wasmtime/async.h>

#include "errors.h"
#include "stack.h"

namespace wherry {

wasmtime::Config make_config(const Options& options, Outline outline) {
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

  // A guest's DWARF is only copied to the compiled file, and none of it is read before a trap.
  bridge::wherry_keep_source_lines(config.capi());
  return config;
}

wasmtime::Engine make_runtime_engine(const Options& options, Outline outline, const bridge::Pool* pool) {
  // The compiled code is the same for any size, and only the pages that a guest reaches take memory.
  wasmtime::Config config = make_config(options, outline);
  config.max_wasm_stack(options.stack_size.bytes);
  wasmtime_config_async_stack_size_set(config.capi(), whole_stack_size(options));

  wasm_engine_t* engine = nullptr;
  throw_if(bridge::wherry_runtime_engine_new(config.capi(), pool, &engine), Code::ResourceExhausted, "start Wasmtime");
  return wasmtime::Engine(engine);
}

}  // namespace wherry
