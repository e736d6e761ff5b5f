//! The versions of WASI that Wasmtime defines. A function replaces Wasmtime's only under the very same name.

pub const P2: &str = "0.2.12";
pub const P3: &str = "0.3.0";
