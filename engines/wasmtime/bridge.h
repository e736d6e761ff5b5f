// The C interface of the Rust code in bridge/, which supplies what Wasmtime's C API lacks. As in that API, a function
// that can fail returns an owned error, or null. Whatever a pointer refers to must live until the call returns.
#pragma once

#include <wasmtime.h>

#include <array>
#include <cstddef>
#include <cstdint>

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

struct Input {
  Text name;
  Slice<std::uint8_t> component;
};

struct Outline {
  bool handler;     // It exports a wasi:http handler.
  bool concurrent;  // It uses WASI 0.3 or the component model's async features.
};

// What one instance of a component starts with.
struct Resources {
  std::uint32_t memories;
  std::uint32_t tables;
  std::uint64_t largest_memory_pages;
  std::uint64_t largest_table_elements;
};

// Slots that are reserved once and recycled between instances.
struct Pool {
  std::uint32_t memories = 0;
  std::uint32_t tables = 0;
  std::uint32_t stacks = 0;
  std::size_t table_elements = 0;
  std::size_t memory_keep_resident = 0;  // Bytes of a slot to reset by hand, which spares page faults.
  std::size_t table_keep_resident = 0;
};

using Address = std::array<std::uint8_t, 16>;  // IPv6, or IPv4 mapped into it.

// The functions are called only if `restricted`, from any thread, until the process ends.
struct Network {
  bool enabled = false;
  bool restricted = false;
  void* policy = nullptr;
  bool (*may_resolve)(void* policy, Text name) = nullptr;
  void (*resolved)(void* policy, Text name, const Address* address) = nullptr;
  bool (*may_connect)(void* policy, Text name, const Address* address, std::uint16_t port) = nullptr;
};

struct ProgramSpec {
  const Guest* guest = nullptr;
  Network network;
  Slice<Text> certificates;  // PEM files, or folders of them, to trust beside the built-in roots. Any may be missing.
  Text func;                 // Empty lets the exports decide.
};

// A linked component. It lives until the process ends.
struct Program;

struct ServerSettings {
  std::uint32_t threads = 0;
  std::uint32_t blocking_threads = 0;  // For name lookups.
  std::uint32_t connections = 0;
  std::uint32_t instances = 0;
  std::uint32_t requests_per_instance = 0;
  std::uint32_t queue_length = 0;
  std::size_t connection_buffer = 0;  // For each direction, or HTTP/2 stream. An HTTP/1.1 head must fit.
  std::uint64_t memory_budget = 0;    // For all instances together. Zero means no limit.
  std::uint64_t request_overhead = 0;
  std::uint64_t instance_initial_memory = 0;
  std::uint64_t queue_timeout_ms = 0;
  std::uint64_t header_timeout_ms = 0;
  std::uint64_t idle_timeout_ms = 0;
  std::uint64_t linger_ms = 0;  // The idle timeout while shutting down.
  std::uint64_t time_slice_ms = 0;
};

extern "C" {

// An engine that loads compiled code and has no compiler, which makes it quicker to create. Unlike
// wasm_engine_new_with_config, it does not abort on failure. `pool` may be null.
wasmtime_error_t* wherry_runtime_engine_new(wasm_config_t* config, const Pool* pool, wasm_engine_t** engine);

// Opens /proc/self/pagemap for good, and tells whether pools can use it to find the pages that an instance wrote.
bool wherry_open_pagemap();

// Maps compiled code, with no need for a path. `fd` stays the caller's.
wasmtime_error_t* wherry_load_module(const wasm_engine_t* engine, int fd, wasmtime_module_t** module);

// Defines WASI preview 1, for use with one store on this thread.
wasmtime_error_t* wherry_link_wasi(wasmtime_linker_t* linker, const Guest* guest);

// Satisfies the first component's imports from the others' exports.
wasmtime_error_t* wherry_compose(Slice<Input> inputs, wasm_byte_vec_t* composed);

Outline wherry_outline(Slice<std::uint8_t> component);
Resources wherry_resources(const wasmtime_component_t* component);

// Links WASI and finds the export to run. It runs no guest code.
wasmtime_error_t* wherry_link(const wasmtime_component_t* component, const ProgramSpec* spec, const Program** program);

// Runs a command or a function. An error is a trap.
wasmtime_error_t* wherry_run(const Program* program, std::int32_t* exit_code);

// Takes over `listener`, a non-blocking socket, and serves a handler on it. Once `termination` is readable, it finishes
// the requests in flight and returns.
wasmtime_error_t* wherry_serve(const Program* program, const ServerSettings* settings, int listener, int termination);
}

}  // namespace wherry::bridge
