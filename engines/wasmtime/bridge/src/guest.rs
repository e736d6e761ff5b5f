//! What every instance of a guest is given, and the WASI contexts made from it.

use crate::ffi::{Sink, Slice, Text};
use crate::files::{FileTable, OpenFile};
use crate::network::NetworkTable;
use crate::outgoing::Client;
use crate::output::Output;
use crate::permits::PermitTable;
use crate::stores::{Stores, StoresSpec};
use wasmtime_wasi::filesystem::Descriptor;
use wasmtime_wasi::sockets::WasiSocketsCtx;
use wasmtime_wasi::{WasiCtx, WasiCtxBuilder};

const REQUEST_ID: &str = "REQUEST_ID";

#[repr(C)]
pub struct Variable {
    name: Text,
    value: Text,
}

/// The bridge never closes a preopen.
#[repr(C)]
pub struct Preopen {
    name: Text,
    folder: OpenFile,
}

/// How much of an outgoing body may wait for its reader.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct BodyBuffers {
    pub p2_chunks: usize,
    pub p2_chunk_size: usize,
    pub p3_chunk_size: usize,
}

/// A line of wasi:logging, but for its message.
#[repr(C)]
pub struct LogStart {
    pub to_stdout: bool,
    pub prefix: Text,
}

#[repr(C)]
pub struct GuestSpec {
    args: Slice<Text>,
    variables: Slice<Variable>,
    /// Empty for none.
    cwd: Text,
    preopens: Slice<Preopen>,
    files: FileTable,
    network: NetworkTable,
    permits: PermitTable,
    client: &'static Client,
    /// In bytes, for each of its memories. Zero is no limit.
    largest_memory: u64,
    bodies: BodyBuffers,
    stores: StoresSpec,
    start_log: extern "C" fn(level: u8, context: Text, Sink<LogStart>),
    /// It ends the process.
    exit: extern "C" fn(code: u8),
}

pub struct Guest {
    args: Vec<String>,
    variables: Vec<(String, String)>,
    pub cwd: Option<String>,
    /// Wasmtime's own context has none, so a guest that got past `interfaces::filesystem` would find no files.
    pub preopens: Vec<(Descriptor, String)>,
    pub files: FileTable,
    pub network: NetworkTable,
    pub sockets: WasiSocketsCtx,
    pub permits: PermitTable,
    pub client: &'static Client,
    pub largest_memory: Option<usize>,
    pub bodies: BodyBuffers,
    pub stores: Stores,
    pub start_log: extern "C" fn(level: u8, context: Text, Sink<LogStart>),
    pub exit: extern "C" fn(code: u8),
}

impl Guest {
    pub fn leak(spec: &GuestSpec) -> &'static Self {
        let own = |text: &Text| text.text().into_owned();
        Box::leak(Box::new(Self {
            args: spec.args.items().iter().map(own).collect(),
            variables: spec.variables.items().iter().map(|each| (own(&each.name), own(&each.value))).collect(),
            cwd: Some(own(&spec.cwd)).filter(|cwd| !cwd.is_empty()),
            preopens: spec
                .preopens
                .items()
                .iter()
                .map(|each| (each.folder.into_descriptor(&spec.files), own(&each.name)))
                .collect(),
            files: spec.files,
            network: spec.network,
            sockets: spec.network.sockets(spec.permits),
            permits: spec.permits,
            client: spec.client,
            largest_memory: Some(spec.largest_memory as usize).filter(|&bytes| bytes != 0),
            bodies: spec.bodies,
            stores: Stores::new(&spec.stores),
            start_log: spec.start_log,
            exit: spec.exit,
        }))
    }

    pub fn command_wasi(&self) -> WasiCtx {
        self.build(WasiCtx::builder().inherit_stdin().envs(&self.variables))
    }

    pub fn request_wasi(&self, id: u64, largest_random: u64) -> WasiCtx {
        let mut builder = WasiCtx::builder();
        builder.max_random_size(largest_random.min(wasmtime_wasi::random::DEFAULT_MAX_SIZE));
        for (name, value) in self.variables.iter().filter(|(name, _)| name != REQUEST_ID) {
            builder.env(name, value);
        }
        self.build(builder.env(REQUEST_ID, id.to_string()))
    }

    /// Each context has a ChaCha generator of its own, seeded from the thread's, which the kernel seeds.
    fn build(&self, builder: &mut WasiCtxBuilder) -> WasiCtx {
        builder.args(&self.args).stdout(Output::stdout()).stderr(Output::stderr()).build()
    }
}
