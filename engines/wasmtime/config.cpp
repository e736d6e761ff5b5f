#include "config.h"

#include <wasmtime/async.h>
#ifdef __x86_64__
#include <sys/platform/x86.h>
#endif

#include <algorithm>

#include "errors.h"
#include "lend.h"
#include "stack.h"

namespace wherry {
namespace {

// A proposal that builds on another goes with it. A guest that uses one that Winch lacks is left to Cranelift.
void choose_proposals(wasmtime::Config& config, const Options& options, Tier tier) {
  const bool simd = options.enabled(Proposal::Simd);
  config.wasm_simd(simd);
  config.wasm_threads(options.enabled(Proposal::Threads));
  config.shared_memory(options.enabled(Proposal::Threads));
  config.wasm_memory64(options.enabled(Proposal::Memory64));
  config.wasm_multi_memory(options.enabled(Proposal::MultiMemory));
  config.wasm_wide_arithmetic(options.enabled(Proposal::WideArithmetic));

  const bool optimised = tier == Tier::Optimised;
  const bool function_references = optimised && options.enabled(Proposal::FunctionReferences);
  config.wasm_relaxed_simd(optimised && simd && options.enabled(Proposal::RelaxedSimd));
  config.wasm_function_references(function_references);
  config.wasm_gc(function_references && options.enabled(Proposal::Gc));
  config.wasm_exceptions(optimised && options.enabled(Proposal::Exceptions));
  config.wasm_tail_call(optimised && options.enabled(Proposal::TailCall));
  // Winch would compile the instructions on tables, but Wasmtime does not call them supported.
  if (!optimised) bridge::wherry_refuse_references(config.capi());
}

void choose_winch(wasmtime::Config& config) {
  wasmtime_config_strategy_set(config.capi(), WASMTIME_STRATEGY_WINCH);
  // Cranelift still compiles a trampoline for each function that is in a table.
  config.cranelift_opt_level(wasmtime::OptLevel::None);
  bridge::wherry_omit_symbols(config.capi());
}

wasmtime::Config make_config(const Options& options, const Shape& shape) {
  wasmtime::Config config;
  if (shape.tier == Tier::Quick) choose_winch(config);
  choose_proposals(config, options, shape.tier);

  // Both cost speed, so only the guests that need them get them. Epochs let a server interrupt a request.
  config.epoch_interruption(shape.outline.handler);
  config.concurrency_support(shape.outline.concurrent);

  // Wasm backtraces follow frame pointers. Only native debuggers would read these tables.
  config.native_unwind_info(false);

  // A guest's DWARF is only copied to the compiled file, and none of it is read before a trap.
  bridge::wherry_keep_source_lines(config.capi());
  return config;
}

// An image makes instances quick, and holds the zeros between a memory's data too. Wasmtime would allow 16 MiB for each
// memory, however small the guest. Here a guest's memories share an allowance that grows with its size.
std::uint64_t largest_sparse_image(Bytes wasm) {
  constexpr std::uint64_t kMiB = 1 << 20;
  const std::uint64_t allowance = std::max<std::uint64_t>(16 * wasm.size(), kMiB);
  return std::min(allowance / std::max<std::uint64_t>(bridge::wherry_count_memories(bridge::lend(wasm)), 1), 16 * kMiB);
}

wasmtime::Engine make_engine(wasmtime::Config& config, const bridge::Pool* pool) {
  wasm_engine_t* engine = nullptr;
  throw_if(bridge::wherry_engine_new(config.capi(), pool, &engine), Code::ResourceExhausted, "start Wasmtime");
  return wasmtime::Engine(engine);
}

}  // namespace

// Its SIMD needs AVX2. On arm64 it lacks threads, and is not fuzzed as it is here.
bool has_quick_tier() {
#ifdef __x86_64__
  return CPU_FEATURE_ACTIVE(AVX2);
#else
  return false;
#endif
}

wasmtime::Engine make_compiling_engine(const Options& options, const Shape& shape, Bytes wasm) {
  wasmtime::Config config = make_config(options, shape);
  bridge::wherry_allow_sparse_images(config.capi(), largest_sparse_image(wasm));
  return make_engine(config, nullptr);
}

wasmtime::Engine make_runtime_engine(const RuntimeContext& context, const Shape& shape, const bridge::Pool* pool) {
  // The compiled code is the same for any size, and only the pages that a guest reaches take memory.
  const Options options = options_for(shape.tier, context);
  wasmtime::Config config = make_config(options, shape);
  config.max_wasm_stack(options.stack_size.bytes);
  wasmtime_config_async_stack_size_set(config.capi(), whole_stack_size(options));
  if (shape.tier == Tier::Optimised) bridge::wherry_omit_compiler(config.capi());
  return make_engine(config, pool);
}

}  // namespace wherry
