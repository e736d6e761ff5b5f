#include "files.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdint>
#include <vector>

namespace wherry::wasmer {
namespace {

constexpr std::int32_t kVirtualRoot = 3;
constexpr std::int32_t kOpenFolder = 2;
constexpr std::int64_t kWrite = 1 << 6;
constexpr std::int32_t kWasiBadDescriptor = 8;
constexpr byte_t kUnknownType = 0;
constexpr byte_t kCharacterDevice = 2;

// What the guest's path_open in this thread has asked for, and what the kernel last said to it.
thread_local bool only_reading = false;
thread_local int open_error = 0;

bool asks_to_write(const wasm_val_t* arguments) {
  constexpr std::int32_t kCreateOrTruncate = 1 | 8;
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

struct Call {
  std::string name;
  wasm_func_t* original;
  std::vector<std::size_t> folder_arguments;
  const GuestFiles& guest;
};

std::vector<std::size_t> folder_arguments_of(const std::string& name) {
  if (name == "path_symlink") return {2};
  if (name == "path_rename") return {0, 3};
  if (name == "path_link") return {0, 4};
  if (name == "fd_read") return {};
  if (name.starts_with("path_") || name.starts_with("fd_")) return {0};
  return {};
}

// The result begins with the file's type.
void deny_terminal(wasm_memory_t* memory, const wasm_val_t* arguments) {
  const std::int32_t fd = arguments[0].of.i32;
  const auto result = static_cast<std::uint32_t>(arguments[1].of.i32);
  if (fd > STDERR_FILENO || ::isatty(fd) != 0 || memory == nullptr || result >= wasm_memory_data_size(memory)) return;
  if (auto& type = wasm_memory_data(memory)[result]; type == kCharacterDevice) type = kUnknownType;
}

// An empty write first waits for the one before it. It also overwrites the count, which is put back.
void await_write(const Call& call, std::vector<wasm_val_t> values) {
  if (values[0].of.i32 <= STDERR_FILENO || call.guest.memory == nullptr) return;
  byte_t* count = wasm_memory_data(call.guest.memory) + static_cast<std::uint32_t>(values.back().of.i32);
  std::array<byte_t, sizeof(std::uint32_t)> written{};
  std::copy_n(count, written.size(), written.begin());
  values[2].of.i32 = 0;
  const wasm_val_vec_t arguments{values.size(), values.data()};
  wasm_val_t error = WASM_INIT_VAL;
  wasm_val_vec_t results{1, &error};
  wasm_func_call(call.original, &arguments, &results);
  std::ranges::copy(written, count);
}

wasm_trap_t* on_call(void* data, const wasm_val_vec_t* given, wasm_val_vec_t* results) {
  const Call& call = *static_cast<const Call*>(data);
  // The guest knows the last preopen by the virtual root's number.
  const std::int32_t last_preopen = kVirtualRoot + static_cast<std::int32_t>(call.guest.preopens);
  if (call.name == "fd_prestat_get" && given->data[0].of.i32 == last_preopen) {
    results->data[0] = WASM_I32_VAL(kWasiBadDescriptor);
    return nullptr;
  }
  std::vector<wasm_val_t> values(given->data, given->data + given->size);
  for (const std::size_t index : call.folder_arguments) {
    if (values[index].of.i32 == kVirtualRoot) values[index].of.i32 = last_preopen;
  }
  // Wasmer reports this right for a folder, yet refuses to open one with it.
  if (call.name == "path_open" && (values[4].of.i32 & kOpenFolder) != 0) values[5].of.i64 &= ~kWrite;
  const wasm_val_vec_t arguments{values.size(), values.data()};

  only_reading = call.name == "path_open" && !asks_to_write(given->data);
  open_error = 0;
  wasm_trap_t* trap = wasm_func_call(call.original, &arguments, results);
  only_reading = false;
  std::int32_t& error = results->data[0].of.i32;
  if (trap != nullptr) return trap;
  if (error != 0) {
    error = wasi_errno(open_error, error);
  } else if (call.name == "fd_fdstat_get") {
    deny_terminal(call.guest.memory, given->data);
  } else if (call.name == "fd_write" || call.name == "fd_pwrite") {
    await_write(call, std::move(values));
  }
  return nullptr;
}

}  // namespace

wasm_func_t* corrected(wasm_store_t* store, const std::string& name, wasm_func_t* function, const GuestFiles& guest) {
  const std::vector<std::size_t> folder_arguments = folder_arguments_of(name);
  if (folder_arguments.empty()) return function;
  auto* call = new Call{name, function, folder_arguments, guest};
  return wasm_func_new_with_env(store, wasm_func_type(function), on_call, call,
                                [](void* data) { delete static_cast<Call*>(data); });
}

// The linker's --wrap sends Rust's calls here. Wasmer reopens a file when a later caller needs to write to it.
extern "C" int __real_open64(const char* path, int flags, mode_t mode);
extern "C" int __wrap_open64(const char* path, int flags, mode_t mode) {
  const int fd = __real_open64(path, only_reading ? flags & ~O_ACCMODE : flags, mode);
  open_error = fd < 0 ? errno : 0;
  return fd;
}

}  // namespace wherry::wasmer
