//! Makes the instances that Admission allows, and calls them.
//!
//! An instance serves one request at a time. So a trap or a spin touches no other request, and dropping the instance
//! is the way to stop one.

use super::ticker::Ticker;
use crate::admission::{Account, AdmissionTable, Admitted, Claim, Limiter, Signal, Turn};
use crate::ffi::{Object, Sink, Text};
use crate::host::{Host, bound_copies};
use crate::linked::{Code, Entry, LinkedComponent};
use futures::channel::oneshot;
use http_body_util::BodyExt;
use std::future::{pending, poll_fn};
use std::net::IpAddr;
use std::pin::pin;
use std::sync::Arc;
use wasmtime::{Result, Store, UpdateDeadline, bail, format_err};
use wasmtime_wasi_http::WasiHttpView;
use wasmtime_wasi_http::handler::{Prepared, Proxy, Request, Response};
use wasmtime_wasi_http::p2::bindings::http::types::Scheme;

pub type Responder = oneshot::Sender<Result<Response>>;

/// The table of Handlers.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct CodeTable {
    object: Object,
    /// Gives a handler that was unloaded its code again, or puts the cause of its failure.
    reload: extern "C" fn(Object, handler: u32, Sink<Text>),
}

/// The store is dropped first, so that its pool slots are free when the account says so.
struct Instance {
    store: Store<Host>,
    proxy: Option<Proxy>,
    code: Arc<Code>,
    account: Account,
}

impl Instance {
    fn new(code: Arc<Code>, host: Host, account: Account) -> Box<Self> {
        let mut store = Store::new(code.engine(), host);
        store.epoch_deadline_callback(|store| {
            store.data().limiter.iter().for_each(Limiter::note_preemption);
            bound_copies(store);
            // Tokio's own yield lets the thread look at its sockets before it comes back.
            Ok(UpdateDeadline::YieldCustom(1, Box::pin(tokio::task::yield_now())))
        });
        Box::new(Self { store, proxy: None, code, account })
    }

    fn offer_for_reuse(self: Box<Self>) {
        let offer = self.account.offer();
        let instance = Object(Box::into_raw(self).cast());
        if !offer(instance) {
            drop(Self::take_back(instance));
        }
    }

    fn take_back(instance: Object) -> Box<Self> {
        // SAFETY: it comes from `offer_for_reuse`, and Admission hands each instance back once.
        unsafe { Box::from_raw(instance.0.cast()) }
    }
}

pub struct Lease {
    handler: &'static LinkedComponent,
    instance: Box<Instance>,
    pub turn: Arc<Turn>,
}

pub struct Instances {
    handlers: Vec<&'static LinkedComponent>,
    code: CodeTable,
    admission: &'static AdmissionTable,
    sweeper: Signal,
    ticker: Ticker,
}

impl Instances {
    pub fn new(
        handlers: Vec<&'static LinkedComponent>,
        code: CodeTable,
        admission: &'static AdmissionTable,
        ticker: Ticker,
    ) -> Self {
        Self { handlers, code, admission, sweeper: Signal::default(), ticker }
    }

    /// `probe` is the peer of a request that is kubelet's probe. If there is no room, the error is `Overloaded`.
    pub async fn lease(&self, request_id: u64, claim: Claim, probe: Option<IpAddr>) -> Result<Lease> {
        let handler = self.handlers[claim.handler as usize];
        let (turn, admitted, limiter) = self.admission.admit(claim, probe).await?;
        let mut wasi = handler.guest.request_wasi(request_id, turn.largest_random());
        let mut instance = match admitted {
            Admitted::Fresh(account) => {
                Instance::new(self.code_of(claim.handler)?, Host::new(handler.guest, wasi), account)
            }
            Admitted::Idle(instance) => {
                let mut instance = Instance::take_back(instance);
                std::mem::swap(instance.store.data_mut().wasi.cli(), wasi.cli());
                instance
            }
        };
        if limiter.is_some() || handler.guest.largest_memory.is_some() {
            instance.store.data_mut().limiter = limiter;
            instance.store.limiter_async(|host| host);
        }
        instance.store.data_mut().set_depth(claim.depth);
        Ok(Lease { handler, instance, turn })
    }

    fn code_of(&self, handler: u32) -> Result<Arc<Code>> {
        let linked = self.handlers[handler as usize];
        linked.latest_code().map(Ok).unwrap_or_else(|| {
            let mut cause = String::new();
            let mut receive = |text: Text| cause = text.text().into();
            Sink::lend(&mut receive, |sink| (self.code.reload)(self.code.object, handler, sink));
            linked.latest_code().ok_or_else(|| format_err!(cause))
        })
    }

    /// Runs the guest until it has nothing left to do for this request, which may be long after it responded. If the
    /// guest is shed, the error is `Overloaded`.
    pub async fn call(&self, mut lease: Lease, request: Request, responder: Responder) -> Result<()> {
        self.ticker.wake();
        let code = lease.instance.code.clone();
        lease.turn.run(code.engine(), pin!(self.handle(&mut lease.instance, request, responder))).await?;
        lease.instance.store.data_mut().limiter = None;
        if lease.handler.latest_code().is_some_and(|latest| Arc::ptr_eq(&code, &latest))
            && !lease.instance.store.data().is_tied()
        {
            lease.instance.offer_for_reuse();
        }
        Ok(())
    }

    async fn handle(&self, instance: &mut Instance, request: Request, responder: Responder) -> Result<()> {
        let Instance { store, proxy, code, .. } = instance;
        let Entry::Handler(handler) = &code.entry else { bail!("the component is not a handler") };
        // The current epoch may be about to end, and a short request should not lose its place to that.
        store.set_epoch_deadline(2);
        store.data_mut().unfinished = true;
        bound_copies(store.into());
        let proxy = match proxy {
            Some(proxy) => proxy,
            None => proxy.insert(handler.instantiate_async(&mut *store).await?),
        };
        match &*proxy {
            Proxy::P2(guest) => {
                let mut http = store.data_mut().http();
                let request = http.new_incoming_request(Scheme::Http, request)?;
                let out = http.new_response_outparam_from_callback(|response| {
                    _ = responder.send(response.map_err(Into::into));
                })?;
                guest.wasi_http_incoming_handler().call_handle(&mut *store, request, out).await?;
            }
            Proxy::P3(_) => Box::pin(call_concurrent(store, proxy, request, responder)).await?,
        }
        store.data_mut().unfinished = false;
        Ok(())
    }

    /// Drops the idle instances that Admission gives up. It never returns.
    pub async fn sweep(&'static self) {
        loop {
            drop(Instance::take_back(self.admission.next_to_drop(&self.sweeper).await));
        }
    }
}

/// The store carries a 0.3 body, so it runs until both the guest's tasks and the body have ended.
async fn call_concurrent(store: &mut Store<Host>, proxy: &Proxy, request: Request, responder: Responder) -> Result<()> {
    let (sender, receiver) = oneshot::channel();
    let prepared = Prepared::new(wasmtime::AsContextMut::as_context_mut(store), proxy, request, Host::http, sender)?;
    let running = store.run_concurrent(async |accessor| {
        prepared.run(accessor, pending()).await?;
        let (held, released) = oneshot::channel::<()>();
        let hold = move |error| {
            let _held = &held;
            error
        };
        _ = responder.send(receiver.await?.map(|response| response.map(|body| body.map_err(hold).boxed_unsync())));
        _ = released.await;
        poll_fn(|cx| accessor.poll_no_interesting_tasks(cx)).await;
        Ok(())
    });
    running.await?
}
