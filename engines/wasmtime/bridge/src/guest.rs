//! What a guest is given, and the WASI context made from it.

use crate::ffi::{Slice, Text};
use crate::output::Output;
use wasmtime::Result;
use wasmtime::error::Context;
use wasmtime_wasi::{FsPerms, WasiCtx};

#[repr(C)]
pub struct Preopen {
    path: Text,
    read_only: bool,
}

#[repr(C)]
pub struct GuestSpec {
    args: Slice<Text>,
    envs: Slice<Text>,
    cwd: Text,
    preopens: Slice<Preopen>,
}

impl GuestSpec {
    pub fn wasi(&self) -> Result<WasiCtx> {
        let mut builder = WasiCtx::builder();
        builder.allow_blocking_current_thread(true).initial_cwd(self.cwd.text());
        builder.inherit_stdin().stdout(Output::STDOUT).stderr(Output::STDERR);
        for arg in self.args.items() {
            builder.arg(arg.text());
        }
        for entry in self.envs.items() {
            let entry = entry.text();
            let (name, value) = entry.split_once('=').unwrap_or((&entry, ""));
            builder.env(name, value);
        }
        for preopen in self.preopens.items() {
            let path = preopen.path.text();
            let permissions = if preopen.read_only { FsPerms::ReadOnly } else { FsPerms::ReadWrite };
            builder.preopened_dir(&*path, &path, permissions).with_context(|| format!("preopen {path:?}"))?;
        }
        Ok(builder.build())
    }
}
