//! What Wasmtime's C API lacks, behind the C interface that `../bridge.h` declares and documents.

mod allocator;
mod compose;
mod engine;
mod ffi;
mod guest;
mod host;
mod lookup;
mod math;
mod module;
mod network;
mod outgoing;
mod outline;
mod output;
mod program;
mod server;

pub use wasmtime_c_api;
