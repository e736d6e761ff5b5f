//! Gives each request an instance: its turn, its memory, and a fresh or a reused store.
//!
//! An instance serves one request at a time. So a trap or a spin touches no other request, and dropping the instance
//! is the way to stop one.

use super::Settings;
use super::budget::{Admission, Budget, Charge, Overloaded};
use super::ticker::Ticker;
use crate::host::Host;
use crate::program::{Entry, Program};
use futures::channel::oneshot;
use http_body_util::BodyExt;
use std::future::{pending, poll_fn};
use std::sync::{Arc, Mutex};
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::time::{Instant, sleep, timeout};
use wasmtime::{Result, Store, UpdateDeadline, bail};
use wasmtime_wasi_http::WasiHttpView;
use wasmtime_wasi_http::handler::{Prepared, Proxy, ProxyPre, Request, Response};
use wasmtime_wasi_http::p2::bindings::http::types::Scheme;

pub type Responder = oneshot::Sender<Result<Response>>;

struct Instance {
    store: Store<Host>,
    proxy: Option<Proxy>,
    served: u32,
}

pub struct Instances {
    program: &'static Program,
    handler: &'static ProxyPre<Host>,
    settings: Settings,
    turns: &'static Semaphore,
    queue: Semaphore,
    budget: Option<Budget>,
    idle: Mutex<Vec<(Instance, Instant)>>,
    ticker: Ticker,
}

/// A request's place among those being served. It lasts until both its guest and its response's body have ended.
pub struct Turn {
    _permit: SemaphorePermit<'static>,
    _buffers: Option<Charge>,
}

/// The store is dropped first, so that its pool slots are free for the next turn.
pub struct Lease {
    instance: Instance,
    pub turn: Arc<Turn>,
}

impl Lease {
    fn new(permit: SemaphorePermit<'static>, (instance, buffers): (Instance, Option<Charge>)) -> Self {
        Self { instance, turn: Arc::new(Turn { _permit: permit, _buffers: buffers }) }
    }
}

fn engine_of(handler: &ProxyPre<Host>) -> &wasmtime::Engine {
    match handler {
        ProxyPre::P2(handler) => handler.engine(),
        ProxyPre::P3(handler) => handler.engine(),
    }
}

impl Instances {
    pub fn new(program: &'static Program, settings: &Settings) -> Result<Self> {
        let Entry::Handler(handler) = &program.entry else { bail!("the component is not a handler") };
        let all = settings.instances as usize;
        let turns = &*Box::leak(Box::new(Semaphore::new(all)));
        let busy = move || turns.available_permits() < all;
        Ok(Self {
            program,
            handler,
            settings: *settings,
            turns,
            queue: Semaphore::new(settings.queue_length as usize),
            budget: (settings.memory_budget > 0).then(|| Budget::new(settings)),
            idle: Mutex::default(),
            ticker: Ticker::start(engine_of(handler).clone(), settings.time_slice.get(), busy)?,
        })
    }

    pub async fn lease(&'static self, request_id: u64) -> Result<Lease, Overloaded> {
        let permit = match self.turns.try_acquire() {
            Ok(permit) => match self.instance_at_hand(request_id) {
                Some(ready) => return Ok(Lease::new(permit, ready)),
                None => Some(permit),
            },
            Err(_) => None,
        };
        let _place = self.queue.try_acquire().map_err(|_| Overloaded)?;
        let queueing = async {
            let permit = match permit {
                Some(permit) => permit,
                None => self.turns.acquire().await.ok()?,
            };
            let ready = match self.instance_at_hand(request_id) {
                Some(ready) => ready,
                None => self.create(request_id, Some(self.budget.as_ref()?.admit().await)),
            };
            Some(Lease::new(permit, ready))
        };
        Box::pin(timeout(self.settings.queue_timeout.get(), queueing)).await.ok().flatten().ok_or(Overloaded)
    }

    /// An instance and the charge for its request's buffers, unless memory is short.
    fn instance_at_hand(&'static self, request_id: u64) -> Option<(Instance, Option<Charge>)> {
        let Some((mut instance, _)) = self.idle.lock().unwrap().pop() else {
            let admission = self.budget.as_ref().map_or(Some(None), |budget| budget.try_admit().map(Some))?;
            return Some(self.create(request_id, admission));
        };
        let buffers = self.budget.as_ref().map_or(Some(None), |budget| budget.try_admit_request().map(Some))?;
        let mut fresh = self.program.guest.request_wasi(request_id);
        std::mem::swap(instance.store.data_mut().wasi.cli(), fresh.cli());
        Some((instance, buffers))
    }

    fn create(&self, request_id: u64, admission: Option<Admission>) -> (Instance, Option<Charge>) {
        let host = Host::new(self.program, self.program.guest.request_wasi(request_id));
        let mut store = Store::new(engine_of(self.handler), host);
        let buffers = admission.map(|admission| {
            store.data_mut().charge = Some(admission.instance);
            store.limiter_async(|host| host.charge.as_mut().unwrap());
            admission.buffers
        });
        // Tokio's own yield lets the thread look at its sockets before it comes back.
        store.epoch_deadline_callback(|_| Ok(UpdateDeadline::YieldCustom(1, Box::pin(tokio::task::yield_now()))));
        (Instance { store, proxy: None, served: 0 }, buffers)
    }

    /// Runs the guest until it has nothing left to do for this request, which may be long after it responded.
    pub async fn call(&self, mut lease: Lease, request: Request, responder: Responder) -> Result<()> {
        self.ticker.wake();
        let Instance { store, proxy, served } = &mut lease.instance;
        // The current epoch may be about to end, and a short request should not lose its place to that.
        store.set_epoch_deadline(2);
        store.data_mut().unfinished = true;
        let proxy = match proxy {
            Some(proxy) => proxy,
            None => proxy.insert(self.handler.instantiate_async(&mut *store).await?),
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
        *served += 1;
        if *served < self.settings.requests_per_instance {
            self.idle.lock().unwrap().push((lease.instance, Instant::now()));
            if self.budget.as_ref().is_some_and(Budget::is_short) {
                self.idle.lock().unwrap().clear();
            }
        }
        Ok(())
    }

    /// Frees idle instances when they grow old or their memory is wanted. It never returns.
    pub async fn reap(&self) {
        let lifetime = self.settings.idle_timeout.get();
        if self.settings.requests_per_instance == 1 {
            return pending().await;
        }
        loop {
            let shortage = async {
                match &self.budget {
                    Some(budget) => budget.shortage.notified().await,
                    None => pending().await,
                }
            };
            tokio::select! {
                () = shortage => self.idle.lock().unwrap().clear(),
                () = sleep(lifetime) => self.idle.lock().unwrap().retain(|(_, since)| since.elapsed() < lifetime),
            }
        }
    }

    pub async fn finished(&self) {
        drop(self.turns.acquire_many(self.settings.instances).await);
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
