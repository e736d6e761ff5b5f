//! WASI for a preview 1 module, which C++ instantiates and calls.

use crate::ffi::{Status, status};
use crate::guest::{Guest, GuestSpec};
use tokio::runtime::Builder;
use wasmtime::AsContextMut;
use wasmtime_c_api::{WasmtimeStoreContextMut, wasi_config_new, wasmtime_context_set_wasi};
use wasmtime_wasi::WasiView;

#[unsafe(no_mangle)]
pub extern "C" fn wherry_set_wasi(mut store: WasmtimeStoreContextMut<'_>, guest: &GuestSpec, polls: bool) -> Status {
    wasmtime_context_set_wasi(store.as_context_mut(), wasi_config_new()).or_else(|| {
        status(|| {
            *store.data_mut().ctx().ctx = Guest::new(guest)?.command_wasi();

            // Outside a runtime, the first WASI call would start one with a thread for each CPU. Only the timers of
            // `poll_oneoff` need a thread to drive them.
            let runtime = if polls {
                Builder::new_multi_thread().worker_threads(1).enable_time().build()?
            } else {
                Builder::new_current_thread().build()?
            };
            std::mem::forget(Box::leak(Box::new(runtime)).enter());
            Ok(())
        })
    })
}
