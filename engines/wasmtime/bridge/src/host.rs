//! The host's side of one component instance.

use crate::admission::Limiter;
use crate::guest::Guest;
use crate::outgoing::Task;
use crate::permits::{Permit, Way};
use crate::stores::{Reply, Request, Room, Store, StoreError};
use crate::telemetry::watch_call;
use std::sync::{Arc, OnceLock};
use wasmtime::component::ResourceTable;
use wasmtime::{ResourceLimiterAsync, Result, StoreContextMut};
use wasmtime_wasi::{WasiCtx, WasiCtxView, WasiView};
use wasmtime_wasi_http::p2::body::{HostOutgoingBody, StreamContext};
use wasmtime_wasi_http::{Error, RequestOptions, WasiBody, WasiHttpCtx, WasiHttpCtxView, WasiHttpHooks, WasiHttpView};

/// What an outgoing call gives: the response, and a task that must run until the request's body has left.
pub type Called = (http::Response<WasiBody>, Task<()>);

/// The last argument counts the calls that lead here from a client's request, with this one.
type OwnServer = dyn Fn(http::Request<WasiBody>, Permit, u32) -> Task<Called> + Send + Sync;

/// Takes a guest's calls to its own server.
pub static OWN_SERVER: OnceLock<Box<OwnServer>> = OnceLock::new();

pub struct Host {
    pub guest: &'static Guest,
    pub wasi: WasiCtx,
    http: WasiHttpCtx,
    hooks: Hooks,
    pub table: ResourceTable,
    pub limiter: Option<Limiter>,
    /// The largest request or reply of a store that the limiter has made room for.
    pub store_room: usize,
    /// See `tie`.
    ties: Option<Arc<()>>,
    /// The guest was called and has not returned.
    pub unfinished: bool,
}

impl Host {
    pub fn new(guest: &'static Guest, mut wasi: WasiCtx) -> Self {
        wasi.sockets().clone_from(&guest.sockets);
        let (http, hooks, table) = (WasiHttpCtx::new(), Hooks { guest, depth: 0 }, ResourceTable::new());
        Self { guest, wasi, http, hooks, table, limiter: None, store_room: 0, ties: None, unfinished: false }
    }

    /// For what no later request may find, such as a database's session. While a tie lives, the instance is not reused.
    pub fn tie(&mut self) -> Arc<()> {
        self.ties.get_or_insert_default().clone()
    }

    pub fn is_tied(&self) -> bool {
        self.ties.as_ref().is_some_and(|tie| Arc::strong_count(tie) > 1)
    }

    pub fn set_depth(&mut self, depth: u32) {
        self.hooks.depth = depth;
    }

    async fn may_grow(limiter: Option<&Limiter>, current: usize, bytes: usize) -> Result<bool> {
        match limiter {
            Some(limiter) => limiter.grow(current, bytes).await,
            None => Ok(true),
        }
    }

    /// An error of the outer kind stops the guest.
    pub async fn ask(&mut self, store: &'static Store, request: &Arc<Request>) -> Result<Result<Reply, StoreError>> {
        let room = Room { limiter: self.limiter.as_ref(), granted: &mut self.store_room };
        self.guest.stores.ask(store, request, room, self.guest.client).await
    }
}

#[wasmtime_wasi::async_trait]
impl ResourceLimiterAsync for Host {
    async fn memory_growing(&mut self, current: usize, desired: usize, maximum: Option<usize>) -> Result<bool> {
        let fits = [maximum, self.guest.largest_memory].into_iter().flatten().all(|most| desired <= most);
        Ok(fits && Self::may_grow(self.limiter.as_ref(), current, desired - current).await?)
    }

    async fn table_growing(&mut self, current: usize, desired: usize, maximum: Option<usize>) -> Result<bool> {
        let bytes = (desired - current).saturating_mul(size_of::<usize>());
        Ok(maximum.is_none_or(|most| desired <= most) && Self::may_grow(self.limiter.as_ref(), current, bytes).await?)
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

struct Hooks {
    guest: &'static Guest,
    /// How many calls within the server lead to the request that it serves.
    depth: u32,
}

impl WasiHttpHooks for Hooks {
    fn send_request(
        &mut self,
        request: http::Request<WasiBody>,
        options: Option<RequestOptions>,
        _: Task<()>,
    ) -> Task<Called> {
        let Self { guest, depth } = *self;
        let permit = guest.permits.for_call(request.uri());
        Box::new(watch_call(request, move |request| async move {
            match permit.way {
                Way::Network => guest.client.send(request, options.unwrap_or_default()).await,
                Way::Denied => Err(Error::HttpRequestDenied),
                Way::OwnRoutes | Way::Handler => {
                    let server = OWN_SERVER.get().ok_or(Error::HttpRequestDenied)?;
                    Box::into_pin(server(request, permit, depth + 1)).await
                }
            }
        }))
    }

    fn p2_outgoing_body_buffer_chunks(&mut self) -> usize {
        self.guest.bodies.p2_chunks
    }

    fn p2_outgoing_body_chunk_size(&mut self) -> usize {
        self.guest.bodies.p2_chunk_size
    }

    fn p3_outgoing_body_chunk_size(&mut self) -> usize {
        self.guest.bodies.p3_chunk_size
    }
}
