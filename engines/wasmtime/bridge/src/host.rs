//! The host's side of one component instance.

use crate::admission::Limiter;
use crate::guest::Guest;
use crate::outgoing::Task;
use crate::stores::{Reply, Request, Room, Store, StoreError};
use crate::telemetry::watch_call;
use std::sync::Arc;
use wasmtime::Result;
use wasmtime::StoreContextMut;
use wasmtime::component::ResourceTable;
use wasmtime_wasi::{WasiCtx, WasiCtxView, WasiView};
use wasmtime_wasi_http::p2::body::{HostOutgoingBody, StreamContext};
use wasmtime_wasi_http::{RequestOptions, WasiBody, WasiHttpCtx, WasiHttpCtxView, WasiHttpHooks, WasiHttpView};

pub struct Host {
    pub guest: &'static Guest,
    pub wasi: WasiCtx,
    http: WasiHttpCtx,
    hooks: Hooks,
    pub table: ResourceTable,
    pub limiter: Option<Limiter>,
    /// The largest request or reply of a store that the limiter has made room for.
    store_room: usize,
    /// The guest was called and has not returned.
    pub unfinished: bool,
}

impl Host {
    pub fn new(guest: &'static Guest, mut wasi: WasiCtx) -> Self {
        wasi.sockets().clone_from(&guest.sockets);
        let (http, hooks, table) = (WasiHttpCtx::new(), Hooks(guest), ResourceTable::new());
        Self { guest, wasi, http, hooks, table, limiter: None, store_room: 0, unfinished: false }
    }

    /// An error of the outer kind stops the guest.
    pub async fn ask(&mut self, store: &'static Store, request: &Arc<Request>) -> Result<Result<Reply, StoreError>> {
        let room = Room { limiter: self.limiter.as_ref(), granted: &mut self.store_room };
        self.guest.stores.ask(store, request, room, &self.guest.client).await
    }
}

/// Makes a guest trap if it passes the host more in one call than there is room to copy. Call it for each slice.
pub fn bound_copies(mut store: StoreContextMut<Host>) {
    if let Some(bytes) = store.data().limiter.as_ref().map(Limiter::largest_copy) {
        store.set_hostcall_fuel(bytes);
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

struct Hooks(&'static Guest);

impl WasiHttpHooks for Hooks {
    fn send_request(
        &mut self,
        request: http::Request<WasiBody>,
        options: Option<RequestOptions>,
        _: Task<()>,
    ) -> Task<(http::Response<WasiBody>, Task<()>)> {
        let client = &self.0.client;
        Box::new(watch_call(request, move |request| client.send(request, options.unwrap_or_default())))
    }

    fn p2_outgoing_body_buffer_chunks(&mut self) -> usize {
        self.0.bodies.p2_chunks
    }

    fn p2_outgoing_body_chunk_size(&mut self) -> usize {
        self.0.bodies.p2_chunk_size
    }

    fn p3_outgoing_body_chunk_size(&mut self) -> usize {
        self.0.bodies.p3_chunk_size
    }
}
