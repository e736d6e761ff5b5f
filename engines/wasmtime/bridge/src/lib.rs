//! What Wasmtime's C API lacks. C++ makes the decisions, and is reached through tables of functions.
//!
//! `../bridge.h` is generated from this crate's `extern "C"` functions and `repr(C)` types; see `cbindgen.toml`.

mod admission;
mod alarm;
mod bulk;
mod command;
mod compose;
mod engine;
mod extension;
mod ffi;
mod files;
mod guest;
mod host;
mod inspect;
mod interfaces;
mod linked;
mod network;
mod outgoing;
mod output;
mod permits;
mod pool;
mod server;
mod spin;
mod stores;
mod telemetry;

pub use wasmtime_c_api;
