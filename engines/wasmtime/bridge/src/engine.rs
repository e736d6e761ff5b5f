//! Settings and loading that the C API has no call for.

use crate::ffi::{Status, status};
use std::os::fd::{BorrowedFd, RawFd};
use wasmtime::{Config, Enabled, Engine, Module, PoolingAllocationConfig, WasmBacktraceDetails, WasmFeatures};

/// Slots that are reserved once and recycled between instances. Resetting part of a slot by hand spares page faults.
#[repr(C)]
pub struct Pool {
    memories: u32,
    tables: u32,
    stacks: u32,
    table_elements: usize,
    memory_keep_resident: usize,
    table_keep_resident: usize,
    /// Otherwise a stack keeps every page that a guest ever reached.
    resets_stacks: bool,
    stack_keep_resident: usize,
}

impl Pool {
    fn apply(&self, config: &mut Config) {
        let mut pool = PoolingAllocationConfig::new();
        pool.total_memories(self.memories).total_gc_heaps(self.memories);
        pool.total_tables(self.tables).table_elements(self.table_elements).total_stacks(self.stacks);
        pool.linear_memory_keep_resident(self.memory_keep_resident).table_keep_resident(self.table_keep_resident);
        pool.async_stack_keep_resident(self.stack_keep_resident);
        // A slot that has been used is always preferred, so that resident memory follows the real concurrency.
        pool.pagemap_scan(Enabled::Auto).max_unused_warm_slots(0);

        // These reserve nothing, and the server counts instances itself.
        pool.total_component_instances(u32::MAX).total_core_instances(u32::MAX);
        pool.max_component_instance_size(1 << 30).max_core_instance_size(1 << 30);
        pool.max_memories_per_module(self.memories).max_tables_per_module(self.tables);
        config.allocation_strategy(pool).async_stack_zeroing(self.resets_stacks);
    }
}

/// Keeps a guest's DWARF in its compiled code, so that backtraces show files and lines.
#[unsafe(no_mangle)]
pub extern "C" fn wherry_keep_source_lines(config: &mut Config) {
    config.wasm_backtrace_details(WasmBacktraceDetails::Enable);
}

/// Only native profilers read them. Backtraces have the guest's own names.
#[unsafe(no_mangle)]
pub extern "C" fn wherry_omit_symbols(config: &mut Config) {
    config.debug_symbols(false);
}

/// Leaves of the reference types proposal only its encoding of `call_indirect`, which LLVM emits by default.
#[unsafe(no_mangle)]
pub extern "C" fn wherry_refuse_references(config: &mut Config) {
    config.wasm_reference_types(false).wasm_features(WasmFeatures::CALL_INDIRECT_OVERLONG, true);
}

/// A memory's initial image may be this large even if it is mostly zeros. Beyond that, each instance copies the data.
#[unsafe(no_mangle)]
pub extern "C" fn wherry_allow_sparse_images(config: &mut Config, bytes: u64) {
    config.memory_guaranteed_dense_image_size(bytes);
}

/// Without a compiler an engine is quicker to create, and loads only Cranelift's code.
#[unsafe(no_mangle)]
pub extern "C" fn wherry_omit_compiler(config: &mut Config) {
    config.enable_compiler(false);
}

/// Unlike wasm_engine_new_with_config, it does not abort on failure. `pool` may be null.
#[unsafe(no_mangle)]
pub extern "C" fn wherry_engine_new(config: &mut Config, pool: Option<&Pool>, engine: &mut *mut Engine) -> Status {
    if let Some(pool) = pool {
        pool.apply(config);
    }
    status(|| {
        *engine = Box::into_raw(Box::new(Engine::new(config)?));
        Ok(())
    })
}

/// Opens /proc/self/pagemap for good, and tells whether pools can use it to find the pages that an instance wrote.
#[unsafe(no_mangle)]
pub extern "C" fn wherry_open_pagemap() -> bool {
    PoolingAllocationConfig::is_pagemap_scan_available()
}

/// Maps compiled code, with no need for a path. `fd` stays the caller's.
#[unsafe(no_mangle)]
pub extern "C" fn wherry_load_module(engine: &Engine, fd: RawFd, module: &mut *mut Module) -> Status {
    status(|| {
        // SAFETY: the caller keeps it open.
        let file = unsafe { BorrowedFd::borrow_raw(fd) }.try_clone_to_owned()?.into();
        // SAFETY: the process is confined, so code that a broken compiler wrote can do only what the container can.
        *module = Box::into_raw(Box::new(unsafe { Module::deserialize_open_file(engine, file) }?));
        Ok(())
    })
}
