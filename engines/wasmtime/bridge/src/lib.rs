//! What Wasmtime's C API lacks, behind the C interface that `../bridge.h` declares and documents.
#![allow(clippy::missing_safety_doc, reason = "bridge.h states each contract")]

mod engine;
mod ffi;
mod guest;
mod module;
mod output;

pub use wasmtime_c_api;
