//! What a guest is given, and the WASI contexts made from it.

use crate::ffi::{Slice, Text};
use crate::output::Output;
use wasmtime::Result;
use wasmtime::error::Context;
use wasmtime_wasi::filesystem::WasiFilesystemCtx;
use wasmtime_wasi::{FsPerms, WasiCtx, WasiCtxBuilder};

const REQUEST_ID: &str = "REQUEST_ID";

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

pub struct Guest {
    args: Vec<String>,
    envs: Vec<(String, String)>,
    cwd: String,
    /// Opened once, and shared by every instance.
    filesystem: WasiFilesystemCtx,
}

impl Guest {
    pub fn new(spec: &GuestSpec) -> Result<Self> {
        let mut builder = WasiCtx::builder();
        builder.allow_blocking_current_thread(true);
        for preopen in spec.preopens.items() {
            let path = preopen.path.text();
            let permissions = if preopen.read_only { FsPerms::ReadOnly } else { FsPerms::ReadWrite };
            builder.preopened_dir(&*path, &path, permissions).with_context(|| format!("preopen {path:?}"))?;
        }
        let envs = spec.envs.items().iter().map(|entry| {
            let entry = entry.text();
            let (name, value) = entry.split_once('=').unwrap_or((&entry, ""));
            (name.to_owned(), value.to_owned())
        });
        Ok(Self {
            args: spec.args.strings(),
            envs: envs.collect(),
            cwd: spec.cwd.text().into_owned(),
            filesystem: std::mem::take(builder.build().filesystem()),
        })
    }

    pub fn command_wasi(&self) -> WasiCtx {
        self.build(WasiCtx::builder().inherit_stdin().envs(&self.envs))
    }

    pub fn request_wasi(&self, id: u64) -> WasiCtx {
        let mut builder = WasiCtx::builder();
        for (name, value) in self.envs.iter().filter(|(name, _)| name != REQUEST_ID) {
            builder.env(name, value);
        }
        self.build(builder.env(REQUEST_ID, id.to_string()))
    }

    fn build(&self, builder: &mut WasiCtxBuilder) -> WasiCtx {
        // Guests start at the root unless they are told otherwise, as with `PWD`.
        if self.cwd != "/" {
            builder.initial_cwd(&self.cwd);
        }
        builder.args(&self.args).stdout(Output::STDOUT).stderr(Output::STDERR);
        let mut wasi = builder.build();
        wasi.filesystem().clone_from(&self.filesystem);
        wasi
    }
}
