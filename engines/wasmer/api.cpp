#include "api.h"

namespace wherry::wasmer {

wasm_store_t* make_store(const Options& options) {
  wasmer_features_t* features = wasmer_features_new();
  wasmer_features_simd(features, options.enabled(Proposal::Simd));
  wasmer_features_relaxed_simd(features, options.enabled(Proposal::Simd) && options.enabled(Proposal::RelaxedSimd));
  wasmer_features_threads(features, options.enabled(Proposal::Threads));
  wasmer_features_exceptions(features, options.enabled(Proposal::Exceptions));
  wasmer_features_multi_memory(features, options.enabled(Proposal::MultiMemory));
  wasmer_features_wide_arithmetic(features, options.enabled(Proposal::WideArithmetic));
  wasmer_features_extended_const(features, true);
  // Wasmer's Cranelift backend implements neither.
  wasmer_features_tail_call(features, false);
  wasmer_features_memory64(features, false);

  wasm_config_t* config = wasm_config_new();
  wasm_config_set_features(config, features);
  wasm_engine_t* engine = check(wasm_engine_new_with_config(config), Code::Internal, "start Wasmer");
  return check(wasm_store_new(engine), Code::Internal, "start Wasmer");
}

void fail(Code code, const std::string& operation) {
  std::string cause(static_cast<std::size_t>(wasmer_last_error_length()), '\0');
  wasmer_last_error_message(cause.data(), static_cast<int>(cause.size()));
  throw Error(code, operation + ": " + cause.substr(0, cause.find('\0')));
}

wasm_byte_vec_t lend(Bytes bytes) {
  return {bytes.size(), const_cast<wasm_byte_t*>(reinterpret_cast<const wasm_byte_t*>(bytes.data()))};
}

}  // namespace wherry::wasmer
