//! The engines that hold linked code, and the pages that their pools' free slots keep for the next instances.
//!
//! Wasmtime has no call to release those. But a memory owns the addresses of its slot, so empty memories take the free
//! slots for a moment, and discard what is there.

use crate::ffi::{Status, status};
use std::sync::{Arc, OnceLock, RwLock, Weak};
use wasmtime::{Engine, Instance, InstanceAllocationStrategy, Module, Result, Store, StoreLimitsBuilder, format_err};

/// `(module (memory (export "m") 0))`
const EMPTY_MEMORY: &[u8] = b"\0asm\x01\0\0\0\x05\x03\x01\0\0\x07\x05\x01\x01m\x02\0";

/// The oldest is first.
static ENGINES: RwLock<Vec<Weak<SharedEngine>>> = RwLock::new(Vec::new());

/// There is one for each engine, however many components it has, and it goes with the last of them.
pub struct SharedEngine {
    pub engine: Engine,
    empty_memory: OnceLock<Module>,
}

/// The newest is first.
pub fn engines() -> Vec<Arc<SharedEngine>> {
    ENGINES.read().expect("a panic aborts").iter().rev().filter_map(Weak::upgrade).collect()
}

impl SharedEngine {
    /// Only one thread links at a time.
    pub fn of(engine: &Engine) -> Arc<Self> {
        engines().into_iter().find(|shared| Engine::same(&shared.engine, engine)).unwrap_or_else(|| {
            let shared = Arc::new(Self { engine: engine.clone(), empty_memory: OnceLock::new() });
            let mut all = ENGINES.write().expect("a panic aborts");
            all.retain(|engine| engine.strong_count() > 0);
            all.push(Arc::downgrade(&shared));
            shared
        })
    }

    fn kept(&self) -> u64 {
        self.engine.pooling_allocator_metrics().map_or(0, |pool| pool.unused_memory_bytes_resident() as u64)
    }

    fn release(&self, leave: u64, most_slots: u32) -> Result<()> {
        let engine = &self.engine;
        let Some(pool) = engine.pooling_allocator_metrics().filter(|_| self.kept() > leave) else { return Ok(()) };
        let module = self.empty_memory()?;
        let limits = StoreLimitsBuilder::new().instances(usize::MAX).memories(usize::MAX).build();
        let mut store = Store::new(engine, limits);
        store.limiter(|limits| limits);
        store.set_epoch_deadline(u64::from(u32::MAX));
        while self.kept() > leave && pool.memories() + pool.gc_heaps() < most_slots as usize {
            let memory = Instance::new(&mut store, module, &[])?.get_memory(&mut store, "m");
            let start = memory.ok_or_else(|| format_err!("the memory is missing"))?.data_ptr(&store);
            // SAFETY: these addresses are reserved for this memory, and discarded pages read as the zeros they held.
            unsafe { libc::madvise(start.cast(), engine.get_memory_reservation() as usize, libc::MADV_DONTNEED) };
        }
        Ok(())
    }

    /// The runtime's engine may have no compiler. This module has no code, so another engine makes it in no time.
    fn empty_memory(&self) -> Result<&Module> {
        if let Some(module) = self.empty_memory.get() {
            return Ok(module);
        }
        let mut config = self.engine.config().clone();
        config.enable_compiler(true).parallel_compilation(false);
        config.allocation_strategy(InstanceAllocationStrategy::OnDemand);
        let compiled = Engine::new(&config)?.precompile_module(EMPTY_MEMORY)?;
        // SAFETY: it has just been compiled.
        let module = unsafe { Module::deserialize(&self.engine, compiled) }?;
        Ok(self.empty_memory.get_or_init(|| module))
    }
}

#[unsafe(no_mangle)]
pub extern "C" fn wherry_kept_memory() -> u64 {
    engines().iter().map(|engine| engine.kept()).sum()
}

/// Releases pages until no more than `leave` bytes are kept, or `most_slots` of a pool are in use. The newest engine's
/// pages are the last to go, since an older one may have only code that has been replaced.
#[unsafe(no_mangle)]
pub extern "C" fn wherry_release_kept_memory(mut leave: u64, most_slots: u32) -> Status {
    status(|| {
        for engine in engines() {
            engine.release(leave, most_slots)?;
            leave = leave.saturating_sub(engine.kept());
        }
        Ok(())
    })
}
