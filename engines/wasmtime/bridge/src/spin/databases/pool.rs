//! The links under a SessionPool's numbers, and those who wait for one.

use super::link::{Link, Protocol};
use super::table::{SessionOrder, SessionPoolTable, SessionStep};
use crate::ffi::{Object, Sink};
use futures::channel::oneshot;
use std::collections::BTreeMap;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};
use tokio::runtime::Handle;
use tokio::time::sleep;

/// The right to have one connection open.
pub struct Place<P: Protocol> {
    pool: &'static Pool<P>,
    session: u64,
}

impl<P: Protocol> Place<P> {
    pub fn keep(self, link: Link<P>) {
        let Self { pool, session } = self;
        std::mem::forget(self);
        let was_swept = pool.decide(|state, orders| {
            (pool.table.keep)(pool.table.object, session, link.buffers, orders);
            state.idle.insert(session, link);
            std::mem::replace(&mut state.is_swept, true)
        });
        if !was_swept && let Ok(runtime) = Handle::try_current() {
            runtime.spawn(pool.sweep());
        }
    }
}

impl<P: Protocol> Drop for Place<P> {
    fn drop(&mut self) {
        let table = self.pool.table;
        self.pool.decide(|_, orders| (table.forget)(table.object, self.session, orders));
    }
}

pub struct Offer<P: Protocol> {
    /// None if the asker is to connect.
    pub link: Option<Link<P>>,
    pub needs_check: bool,
    pub place: Place<P>,
}

struct State<P: Protocol> {
    idle: BTreeMap<u64, Link<P>>,
    askers: BTreeMap<u64, oneshot::Sender<Offer<P>>>,
    is_swept: bool,
}

pub struct Pool<P: Protocol> {
    table: &'static SessionPoolTable,
    state: Mutex<State<P>>,
    next_asker: AtomicU64,
}

/// Leaves the line when it is dropped.
struct Asker<P: Protocol>(&'static Pool<P>, u64);

impl<P: Protocol> Drop for Asker<P> {
    fn drop(&mut self) {
        let Self(pool, number) = *self;
        let mut state = pool.state.lock().unwrap();
        if state.askers.remove(&number).is_some() {
            (pool.table.withdraw)(pool.table.object, number);
        }
    }
}

impl<P: Protocol> Pool<P> {
    pub fn new(table: &'static SessionPoolTable) -> Self {
        let state = State { idle: BTreeMap::new(), askers: BTreeMap::new(), is_swept: false };
        Self { table, state: state.into(), next_asker: 0.into() }
    }

    pub async fn ask(&'static self, owner: Object, address: &str, authorities: &str) -> Offer<P> {
        let (sender, offer) = oneshot::channel();
        let asker = Asker(self, self.next_asker.fetch_add(1, Ordering::Relaxed));
        self.decide(|state, orders| {
            state.askers.insert(asker.1, sender);
            (self.table.ask)(self.table.object, asker.1, owner, address.into(), authorities.into(), orders);
        });
        offer.await.expect("only its asker drops a sender")
    }

    /// It ends once no link is idle, so that an idle pod has no timer.
    async fn sweep(&'static self) {
        loop {
            let wait = self.decide(|state, orders| {
                let wait = (self.table.expire)(self.table.object, orders).get();
                state.is_swept = !wait.is_zero();
                wait
            });
            if wait.is_zero() {
                return;
            }
            sleep(wait).await;
        }
    }

    fn decide<R>(&'static self, ask: impl FnOnce(&mut State<P>, Sink<SessionOrder>) -> R) -> R {
        let mut orders = Vec::new();
        let mut state = self.state.lock().unwrap();
        let result = Sink::lend(&mut |order| orders.push(order), |sink| ask(&mut state, sink));
        let take = |order: SessionOrder| {
            let asker = (order.step != SessionStep::Close).then(|| state.askers.remove(&order.asker)).flatten();
            (asker, state.idle.remove(&order.session), order)
        };
        let taken: Vec<_> = orders.into_iter().map(take).collect();
        // An offer that nobody receives comes back here.
        drop(state);
        for (asker, link, SessionOrder { step, session, .. }) in taken {
            if let Some(asker) = asker {
                let place = Place { pool: self, session };
                _ = asker.send(Offer { link, needs_check: step == SessionStep::Check, place });
            }
        }
        result
    }
}
