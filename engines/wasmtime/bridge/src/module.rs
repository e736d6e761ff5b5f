//! WASI for a preview 1 module, which C++ instantiates and calls. It starts no thread, whereas the C API's WASI starts
//! one for each CPU.

use crate::ffi::{Status, status};
use crate::guest::{Guest, GuestSpec};
use tokio::runtime::{Builder, Runtime};
use wasmtime::{AsContextMut, Caller, Extern, Linker, Result, bail};
use wasmtime_c_api::WasmtimeStoreData;
use wasmtime_wasi::p1::wasi_snapshot_preview1::{self, WasiSnapshotPreview1};
use wasmtime_wasi::p1::{self, WasiP1Ctx};
use wasmtime_wasi::{WasiCtx, WasiView};
use wiggle::GuestMemory;

// `wasmtime_linker_t` is a `repr(C)` struct of one field, so it passes as that field.
const _: () = assert!(size_of::<wasmtime_c_api::wasmtime_linker_t>() == size_of::<Linker<WasmtimeStoreData>>());

/// The context of the one store, whose own is private to the C API.
#[derive(Clone, Copy)]
struct Wasi(*mut WasiP1Ctx);

// SAFETY: it is reached only through `of`.
unsafe impl Send for Wasi {}
unsafe impl Sync for Wasi {}

impl Wasi {
    fn of(self, _store: &mut WasmtimeStoreData) -> &mut WasiP1Ctx {
        // SAFETY: the context is never freed, and bridge.h allows one store, whose borrow makes this one exclusive.
        unsafe { &mut *self.0 }
    }

    /// Wasmtime's own binding waits for another thread to drive its timers. This one drives them itself.
    fn poll_oneoff(self, runtime: &Runtime, mut caller: Caller<'_, WasmtimeStoreData>, args: [i32; 4]) -> Result<i32> {
        let (export, fuel) = (caller.get_export("memory"), caller.as_context_mut().hostcall_fuel());
        let (mut memory, store) = match &export {
            Some(Extern::Memory(memory)) => {
                let (bytes, store) = memory.data_and_store_mut(&mut caller);
                (GuestMemory::Unshared(bytes), store)
            }
            Some(Extern::SharedMemory(memory)) => (GuestMemory::Shared(memory.data()), caller.data_mut()),
            _ => bail!("missing required memory export"),
        };
        let (wasi, [subscriptions, events, count, ready]) = (self.of(store), args);
        wasi.set_hostcall_fuel(fuel);
        runtime.block_on(wasi_snapshot_preview1::poll_oneoff(wasi, &mut memory, subscriptions, events, count, ready))
    }
}

#[unsafe(no_mangle)]
pub extern "C" fn wherry_link_wasi(linker: &mut Linker<WasmtimeStoreData>, guest: &GuestSpec) -> Status {
    status(|| {
        let mut context = WasiCtx::builder().build_p1();
        *context.ctx().ctx = Guest::new(guest)?.command_wasi();
        let wasi = Wasi(Box::into_raw(Box::new(context)));
        let runtime = &*Box::leak(Box::new(Builder::new_current_thread().enable_time().build()?));
        std::mem::forget(runtime.enter());

        p1::add_to_linker_sync(linker, move |store| wasi.of(store))?;
        let poll = move |caller: Caller<'_, _>, a, b, c, d| wasi.poll_oneoff(runtime, caller, [a, b, c, d]);
        linker.allow_shadowing(true).func_wrap("wasi_snapshot_preview1", "poll_oneoff", poll)?;
        Ok(())
    })
}
