// The C interface of the Rust code in bridge/, which supplies what Wasmtime's C API lacks. As in that API, a function
// that can fail returns an owned error, or null. Whatever a pointer refers to must live until the call returns.
#pragma once

#include <wasmtime.h>

#include <cstddef>

namespace wherry::bridge {

template <typename Item>
struct Slice {
  const Item* data = nullptr;
  std::size_t size = 0;
};

template <typename Items>
Slice<typename Items::value_type> lend(const Items& items) {
  return {items.data(), items.size()};
}

using Text = Slice<char>;

struct Preopen {
  Text path;
  bool read_only = false;
};

struct Guest {
  Slice<Text> args;
  Slice<Text> envs;  // NAME=value
  Text cwd;
  Slice<Preopen> preopens;
};

extern "C" {

// An engine that loads compiled code and has no compiler, which makes it quicker to create. Unlike
// wasm_engine_new_with_config, it does not abort on failure.
wasmtime_error_t* wherry_runtime_engine_new(wasm_config_t* config, wasm_engine_t** engine);

// Gives the store WASI preview 1, whose calls then run on this thread. `polls`: the module imports poll_oneoff.
wasmtime_error_t* wherry_set_wasi(wasmtime_context_t* store, const Guest* guest, bool polls);
}

}  // namespace wherry::bridge
