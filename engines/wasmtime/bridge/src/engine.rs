//! Engine settings that the C API has no call for.

use crate::ffi::{Status, status};
use wasmtime::{Config, Engine};

// The C API's `wasm_config_t` and `wasm_engine_t` are `repr(C)` structs of one field, so they pass as that field.
const _: () = assert!(size_of::<wasmtime_c_api::wasm_config_t>() == size_of::<Config>());
const _: () = assert!(size_of::<wasmtime_c_api::wasm_engine_t>() == size_of::<Engine>());

#[unsafe(no_mangle)]
pub extern "C" fn wherry_runtime_engine_new(config: &mut Config, engine: &mut Option<Box<Engine>>) -> Status {
    status(|| {
        *engine = Some(Box::new(Engine::new(config.enable_compiler(false))?));
        Ok(())
    })
}
