//! Gives each request an instance: its turn, its memory, and a fresh or a reused store.
//!
//! An instance serves one request at a time. So a trap or a spin touches no other request, and dropping the instance
//! is the way to stop one.

use super::Settings;
use super::budget::{Budget, Charge, Overloaded};
use super::ticker::Ticker;
use crate::host::Host;
use crate::program::{Entry, Program};
use futures::channel::oneshot;
use http_body_util::BodyExt;
use std::future::{pending, poll_fn};
use std::sync::Mutex;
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

/// The right to serve one request. The store is dropped first, so that its pool slots are free for the next turn.
pub struct Lease {
    instance: Instance,
    _turn: SemaphorePermit<'static>,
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
        let mut turn = self.turns.try_acquire().ok();
        if turn.is_some()
            && let Some(instance) = self.instance_at_hand(request_id)
        {
            return Ok(Lease { instance, _turn: turn.unwrap() });
        }
        let _place = self.queue.try_acquire().map_err(|_| Overloaded)?;
        let queueing = async {
            let turn = match turn.take() {
                Some(turn) => turn,
                None => self.turns.acquire().await.ok()?,
            };
            let instance = match self.instance_at_hand(request_id) {
                Some(instance) => instance,
                None => self.create(request_id, Some(self.budget.as_ref()?.admit().await)),
            };
            Some(Lease { instance, _turn: turn })
        };
        Box::pin(timeout(self.settings.queue_timeout.get(), queueing)).await.ok().flatten().ok_or(Overloaded)
    }

    fn instance_at_hand(&'static self, request_id: u64) -> Option<Instance> {
        let reused = self.idle.lock().unwrap().pop();
        if let Some((mut instance, _)) = reused {
            let mut fresh = self.program.guest.request_wasi(request_id);
            std::mem::swap(instance.store.data_mut().wasi.cli(), fresh.cli());
            return Some(instance);
        }
        let charge = match &self.budget {
            Some(budget) => Some(budget.try_admit()?),
            None => None,
        };
        Some(self.create(request_id, charge))
    }

    fn create(&self, request_id: u64, charge: Option<Charge>) -> Instance {
        let host = Host::new(self.program, self.program.guest.request_wasi(request_id));
        let mut store = Store::new(engine_of(self.handler), host);
        if charge.is_some() {
            store.data_mut().charge = charge;
            store.limiter_async(|host| host.charge.as_mut().unwrap());
        }
        // Tokio's own yield lets the thread look at its sockets before it comes back.
        store.epoch_deadline_callback(|_| Ok(UpdateDeadline::YieldCustom(1, Box::pin(tokio::task::yield_now()))));
        Instance { store, proxy: None, served: 0 }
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
        while self.settings.requests_per_instance > 1 {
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
        pending().await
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
