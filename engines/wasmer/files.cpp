#include "files.h"

#include <fcntl.h>

#include <cerrno>
#include <cstdint>

namespace wherry::wasmer {
namespace {

constexpr std::int32_t kWasiBadDescriptor = 8;

// What the guest's path_open in this thread has asked for, and what the kernel last said to it.
thread_local bool only_reading = false;
thread_local int open_error = 0;

bool asks_to_write(const wasm_val_t* arguments) {
  constexpr std::int32_t kCreateOrTruncate = 1 | 8;
  constexpr std::int64_t kWrite = 1 << 6;
  constexpr std::int32_t kAppend = 1;
  return (arguments[4].of.i32 & kCreateOrTruncate) != 0 || (arguments[5].of.i64 & kWrite) != 0 ||
         (arguments[7].of.i32 & kAppend) != 0;
}

std::int32_t wasi_errno(int error, std::int32_t otherwise) {
  switch (error) {
    case EACCES:
      return 2;
    case EMFILE:
      return 33;
    case EROFS:
      return 69;
    default:
      return otherwise;
  }
}

wasm_trap_t* on_path_open(void* original, const wasm_val_vec_t* arguments, wasm_val_vec_t* results) {
  only_reading = !asks_to_write(arguments->data);
  open_error = 0;
  wasm_trap_t* trap = wasm_func_call(static_cast<wasm_func_t*>(original), arguments, results);
  only_reading = false;
  std::int32_t& error = results->data[0].of.i32;
  if (trap == nullptr && error != 0) error = wasi_errno(open_error, error);
  return trap;
}

wasm_trap_t* on_prestat_get(const wasm_val_vec_t* /*arguments*/, wasm_val_vec_t* results) {
  results->data[0] = WASM_I32_VAL(kWasiBadDescriptor);
  return nullptr;
}

}  // namespace

wasm_func_t* corrected_path_open(wasm_store_t* store, wasm_func_t* path_open) {
  return wasm_func_new_with_env(store, wasm_func_type(path_open), on_path_open, path_open, nullptr);
}

wasm_func_t* empty_prestat_get(wasm_store_t* store, const wasm_func_t* prestat_get) {
  return wasm_func_new(store, wasm_func_type(prestat_get), on_prestat_get);
}

// The linker's --wrap sends Rust's calls here. Wasmer reopens a file when a later caller needs to write to it.
extern "C" int __real_open64(const char* path, int flags, mode_t mode);
extern "C" int __wrap_open64(const char* path, int flags, mode_t mode) {
  const int fd = __real_open64(path, only_reading ? flags & ~O_ACCMODE : flags, mode);
  open_error = fd < 0 ? errno : 0;
  return fd;
}

}  // namespace wherry::wasmer
