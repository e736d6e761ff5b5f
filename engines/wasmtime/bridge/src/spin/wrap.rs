//! Makes a component of a core module that carries its world in a custom section, as wit-bindgen leaves it.

use crate::ffi::{Slice, Status, status};
use wasi_preview1_component_adapter_provider::{
    WASI_SNAPSHOT_PREVIEW1_ADAPTER_NAME, WASI_SNAPSHOT_PREVIEW1_REACTOR_ADAPTER,
};
use wasmtime::format_err;
use wasmtime_c_api::wasm_byte_vec_t;
use wit_component::ComponentEncoder;

#[unsafe(no_mangle)]
pub extern "C" fn wherry_spin_wrap_module(module: Slice<u8>, component: &mut wasm_byte_vec_t) -> Status {
    // The compiler validates it next.
    let wrap = || {
        ComponentEncoder::default()
            .module(module.items())?
            .adapter(WASI_SNAPSHOT_PREVIEW1_ADAPTER_NAME, WASI_SNAPSHOT_PREVIEW1_REACTOR_ADAPTER)?
            .encode()
    };
    status(|| {
        component.set_buffer(wrap().map_err(|error| format_err!("{error:#}"))?);
        Ok(())
    })
}
