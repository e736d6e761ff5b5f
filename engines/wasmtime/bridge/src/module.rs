//! WASI for a preview 1 module, which C++ instantiates and calls. It starts no thread, whereas the C API's WASI starts
//! one for each CPU.

use crate::ffi::{Status, status};
use crate::guest::{Guest, GuestSpec};
use futures::FutureExt;
use std::pin::pin;
use tokio::runtime::Builder;
use wasmtime::{AsContextMut, Caller, Extern, Linker, Result, bail};
use wasmtime_c_api::WasmtimeStoreData;
use wasmtime_wasi::p1::types::Ciovec;
use wasmtime_wasi::p1::wasi_snapshot_preview1::{self, WasiSnapshotPreview1, poll_oneoff};
use wasmtime_wasi::p1::{self, WasiP1Ctx};
use wasmtime_wasi::{WasiCtx, WasiView};
use wiggle::{GuestMemory, GuestPtr};

const MODULE: &str = "wasi_snapshot_preview1";
const MOST_PIECES: u32 = 1024;
const GATHERED_COUNT: u32 = 8;
const GATHERED_DATA: usize = 12;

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

    /// Calls `function` with the context and the caller's memory, as Wasmtime's own bindings do.
    fn call(
        self,
        mut caller: Caller<'_, WasmtimeStoreData>,
        function: impl FnOnce(&mut WasiP1Ctx, &mut GuestMemory) -> Result<i32>,
    ) -> Result<i32> {
        let (export, fuel) = (caller.get_export("memory"), caller.as_context_mut().hostcall_fuel());
        let (mut memory, store) = match &export {
            Some(Extern::Memory(memory)) => {
                let (bytes, store) = memory.data_and_store_mut(&mut caller);
                (GuestMemory::Unshared(bytes), store)
            }
            Some(Extern::SharedMemory(memory)) => (GuestMemory::Shared(memory.data()), caller.data_mut()),
            _ => bail!("missing required memory export"),
        };
        let wasi = self.of(store);
        wasi.set_hostcall_fuel(fuel);
        function(wasi, &mut memory)
    }
}

/// A memory that holds one iovec, a place for the count written, and then all the pieces of a small write.
fn gather(memory: &GuestMemory, pieces: GuestPtr<[Ciovec]>) -> Option<Vec<u8>> {
    if !(2..=MOST_PIECES).contains(&pieces.len()) {
        return None;
    }
    let mut gathered = vec![0; GATHERED_DATA];
    for piece in pieces.iter() {
        let Ciovec { buf, buf_len } = memory.read(piece.ok()?).ok()?;
        if gathered.len() - GATHERED_DATA + buf_len as usize > libc::PIPE_BUF {
            return None;
        }
        gathered.extend_from_slice(&memory.as_cow(buf.as_array(buf_len)).ok()?);
    }
    let whole = Ciovec { buf: GuestPtr::new(GATHERED_DATA as u32), buf_len: (gathered.len() - GATHERED_DATA) as u32 };
    GuestMemory::Unshared(&mut gathered).write(GuestPtr::new(0), whole).ok()?;
    Some(gathered)
}

/// Wasmtime writes one piece for each call. C libraries end a line with a piece of its own, so what another stream or
/// process writes could land inside the line. This keeps a write whole wherever the kernel's `writev` would.
async fn fd_write(wasi: &mut WasiP1Ctx, memory: &mut GuestMemory<'_>, args: [i32; 4]) -> Result<i32> {
    let [fd, pieces, count, written] = args;
    let Some(mut gathered) = gather(memory, GuestPtr::new((pieces as u32, count as u32))) else {
        return wasi_snapshot_preview1::fd_write(wasi, memory, fd, pieces, count, written).await;
    };
    let mut gathered = GuestMemory::Unshared(&mut gathered);
    let errno = wasi_snapshot_preview1::fd_write(wasi, &mut gathered, fd, 0, 1, GATHERED_COUNT as i32).await?;
    if errno == 0 {
        memory.write(GuestPtr::new(written as u32), gathered.read(GuestPtr::<u32>::new(GATHERED_COUNT))?)?;
    }
    Ok(errno)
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
        linker.allow_shadowing(true);
        // Wasmtime's own binding waits for another thread to drive its timers. This one drives them itself.
        linker.func_wrap(MODULE, "poll_oneoff", move |caller: Caller<'_, _>, a, b, c, d| {
            wasi.call(caller, |wasi, memory| runtime.block_on(poll_oneoff(wasi, memory, a, b, c, d)))
        })?;
        linker.func_wrap(MODULE, "fd_write", move |caller: Caller<'_, _>, a, b, c, d| {
            wasi.call(caller, |wasi, memory| {
                // Writes block this thread, so entering the runtime is nearly always for nothing.
                let mut writing = pin!(fd_write(wasi, memory, [a, b, c, d]));
                writing.as_mut().now_or_never().unwrap_or_else(|| runtime.block_on(writing))
            })
        })?;
        Ok(())
    })
}
