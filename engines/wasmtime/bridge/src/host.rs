//! The host's side of one component instance.

use crate::network::Network;
use crate::outgoing::Client;
use crate::program::Program;
use crate::server::Charge;
use std::collections::BTreeMap;
use wasmtime::component::ResourceTable;
use wasmtime_wasi::{WasiCtx, WasiCtxView, WasiView};
use wasmtime_wasi_http::p2::body::{HostOutgoingBody, StreamContext};
use wasmtime_wasi_http::{Error, RequestOptions, WasiBody, WasiHttpCtx, WasiHttpCtxView, WasiHttpHooks, WasiHttpView};

pub struct Host {
    pub wasi: WasiCtx,
    http: WasiHttpCtx,
    hooks: Hooks,
    table: ResourceTable,
    /// The name behind each open lookup.
    pub lookups: BTreeMap<u32, String>,
    pub charge: Option<Charge>,
    /// The guest was called and has not returned.
    pub unfinished: bool,
}

impl Host {
    pub fn new(program: &'static Program, mut wasi: WasiCtx) -> Self {
        wasi.sockets().clone_from(&program.sockets);
        Self {
            wasi,
            http: WasiHttpCtx::new(),
            hooks: Hooks(&program.client),
            table: ResourceTable::new(),
            lookups: BTreeMap::new(),
            charge: None,
            unfinished: false,
        }
    }

    pub fn network(&self) -> Network {
        self.hooks.0.network
    }
}

impl Drop for Host {
    /// Wasmtime ends the bodies of a guest that trapped as if they were whole. Their readers must see an error.
    fn drop(&mut self) {
        if self.unfinished {
            for body in self.table.iter_mut().filter_map(|resource| resource.downcast_mut::<HostOutgoingBody>()) {
                std::mem::replace(body, HostOutgoingBody::new(StreamContext::Response, None, 1, 1).0).abort();
            }
        }
    }
}

impl WasiView for Host {
    fn ctx(&mut self) -> WasiCtxView<'_> {
        WasiCtxView { ctx: &mut self.wasi, table: &mut self.table }
    }
}

impl WasiHttpView for Host {
    fn http(&mut self) -> WasiHttpCtxView<'_> {
        WasiHttpCtxView { ctx: &mut self.http, table: &mut self.table, hooks: &mut self.hooks }
    }
}

struct Hooks(&'static Client);

pub type Task<T> = Box<dyn Future<Output = Result<T, Error>> + Send>;

impl WasiHttpHooks for Hooks {
    fn send_request(
        &mut self,
        request: http::Request<WasiBody>,
        options: Option<RequestOptions>,
        _: Task<()>,
    ) -> Task<(http::Response<WasiBody>, Task<()>)> {
        Box::new(self.0.send(request, options.unwrap_or_default()))
    }

    // A body buffers about 1 MiB, in enough pieces that a guest's 4 KiB writes do not each cost a system call.
    fn p2_outgoing_body_buffer_chunks(&mut self) -> usize {
        16
    }

    fn p2_outgoing_body_chunk_size(&mut self) -> usize {
        64 << 10
    }

    fn p3_outgoing_body_chunk_size(&mut self) -> usize {
        256 << 10
    }
}
