//! Replaces wasi:cli/exit for a guest whose exit is the container's. Wasmtime's own makes an error of it, and so reads
//! the guest's DWARF for a backtrace that nobody sees.

use crate::host::Host;
use wasmtime::Result;
use wasmtime::component::Linker;

pub fn add_to(linker: &mut Linker<Host>, version: &str) -> Result<()> {
    let mut exit = linker.instance(&format!("wasi:cli/exit@{version}"))?;
    exit.func_wrap("exit", |store, (status,): (Result<(), ()>,)| end(store.data(), status.is_err().into()))?;
    exit.func_wrap("exit-with-code", |store, (code,): (u8,)| end(store.data(), code))
}

fn end(host: &Host, code: u8) -> Result<()> {
    (host.guest.exit)(code);
    unreachable!("the process has ended")
}
