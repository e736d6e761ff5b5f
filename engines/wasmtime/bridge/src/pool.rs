//! The pages that the pool's free slots keep for their next instances.
//!
//! Wasmtime has no call to release them. But a memory owns the addresses of its slot, so empty memories take the free
//! slots for a moment, and discard what is there.

use crate::ffi::{Status, status};
use crate::linked::{Code, LinkedComponent};
use wasmtime::{Engine, Instance, InstanceAllocationStrategy, Module, Result, Store, StoreLimitsBuilder, format_err};

/// `(module (memory (export "m") 0))`
const EMPTY_MEMORY: &[u8] = b"\0asm\x01\0\0\0\x05\x03\x01\0\0\x07\x05\x01\x01m\x02\0";

fn kept_by(code: &Code) -> u64 {
    code.engine().pooling_allocator_metrics().map_or(0, |pool| pool.unused_memory_bytes_resident() as u64)
}

#[unsafe(no_mangle)]
pub extern "C" fn wherry_kept_memory(linked: &LinkedComponent) -> u64 {
    linked.codes().iter().map(|code| kept_by(code)).sum()
}

/// Releases pages until no more than `leave` bytes are kept, or `most_slots` of a pool are in use. The pool of code
/// that has been replaced keeps none, since no instance would get them.
#[unsafe(no_mangle)]
pub extern "C" fn wherry_release_kept_memory(linked: &LinkedComponent, leave: u64, most_slots: u32) -> Status {
    let codes = linked.codes().clone();
    let left_in = |index| if index + 1 == codes.len() { leave } else { 0 };
    status(|| codes.iter().enumerate().try_for_each(|(index, code)| release(code, left_in(index), most_slots)))
}

fn release(code: &Code, leave: u64, most_slots: u32) -> Result<()> {
    let engine = code.engine();
    let Some(pool) = engine.pooling_allocator_metrics() else { return Ok(()) };
    let module = empty_memory(code)?;
    let mut store = Store::new(engine, StoreLimitsBuilder::new().instances(usize::MAX).memories(usize::MAX).build());
    store.limiter(|limits| limits);
    store.set_epoch_deadline(u64::from(u32::MAX));
    while kept_by(code) > leave && pool.memories() + pool.gc_heaps() < most_slots as usize {
        let memory = Instance::new(&mut store, module, &[])?.get_memory(&mut store, "m");
        let start = memory.ok_or_else(|| format_err!("the memory is missing"))?.data_ptr(&store);
        // SAFETY: these addresses are reserved for this memory, and discarded pages read as the zeros they held.
        unsafe { libc::madvise(start.cast(), engine.get_memory_reservation() as usize, libc::MADV_DONTNEED) };
    }
    Ok(())
}

/// The runtime's engine may have no compiler. This module has no code, so another engine makes it in no time.
fn empty_memory(code: &Code) -> Result<&Module> {
    if let Some(module) = code.empty_memory.get() {
        return Ok(module);
    }
    let mut config = code.engine().config().clone();
    config.enable_compiler(true).parallel_compilation(false).allocation_strategy(InstanceAllocationStrategy::OnDemand);
    let compiled = Engine::new(&config)?.precompile_module(EMPTY_MEMORY)?;
    // SAFETY: it has just been compiled.
    let module = unsafe { Module::deserialize(code.engine(), compiled) }?;
    Ok(code.empty_memory.get_or_init(|| module))
}
