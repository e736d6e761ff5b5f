//! Engine settings that the C API has no call for.

use crate::ffi::{Status, status};
use std::os::fd::BorrowedFd;
use wasmtime::{Config, Enabled, Engine, InstanceAllocationStrategy, Module, PoolingAllocationConfig};

// The C API's `wasm_config_t` and `wasm_engine_t` are `repr(C)` structs of one field, so they pass as that field.
const _: () = assert!(size_of::<wasmtime_c_api::wasm_config_t>() == size_of::<Config>());
const _: () = assert!(size_of::<wasmtime_c_api::wasm_engine_t>() == size_of::<Engine>());
const _: () = assert!(size_of::<wasmtime_c_api::wasmtime_module_t>() == size_of::<Module>());

#[repr(C)]
pub struct Pool {
    memories: u32,
    tables: u32,
    stacks: u32,
    table_elements: usize,
    memory_keep_resident: usize,
    table_keep_resident: usize,
}

impl Pool {
    fn config(&self) -> PoolingAllocationConfig {
        let mut pool = PoolingAllocationConfig::new();
        pool.total_memories(self.memories).total_gc_heaps(self.memories);
        pool.total_tables(self.tables).table_elements(self.table_elements).total_stacks(self.stacks);
        pool.linear_memory_keep_resident(self.memory_keep_resident).table_keep_resident(self.table_keep_resident);
        // A slot that has been used is always preferred, so that resident memory follows the real concurrency.
        pool.pagemap_scan(Enabled::Auto).max_unused_warm_slots(0);

        // These reserve nothing, and the server counts instances itself.
        pool.total_component_instances(u32::MAX).total_core_instances(u32::MAX);
        pool.max_component_instance_size(1 << 30).max_core_instance_size(1 << 30);
        pool.max_memories_per_module(self.memories).max_tables_per_module(self.tables);
        pool
    }
}

#[unsafe(no_mangle)]
pub extern "C" fn wherry_runtime_engine_new(
    config: &mut Config,
    pool: Option<&Pool>,
    engine: &mut Option<Box<Engine>>,
) -> Status {
    if let Some(pool) = pool {
        config.allocation_strategy(InstanceAllocationStrategy::Pooling(pool.config()));
    }
    status(|| {
        *engine = Some(Box::new(Engine::new(config.enable_compiler(false))?));
        Ok(())
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn wherry_open_pagemap() -> bool {
    PoolingAllocationConfig::is_pagemap_scan_available()
}

#[unsafe(no_mangle)]
pub extern "C" fn wherry_load_module(engine: &Engine, code: BorrowedFd, module: &mut Option<Box<Module>>) -> Status {
    status(|| {
        let file = code.try_clone_to_owned()?.into();
        // SAFETY: the process is confined, so code that a broken compiler wrote can do what the container can.
        *module = Some(Box::new(unsafe { Module::deserialize_open_file(engine, file) }?));
        Ok(())
    })
}
