//! The table of Admission, which says when a request may start, on which instance, and whether that may grow. Its
//! answers become futures here, and its tickets and accounts values that are given back on drop.

use crate::ffi::{Milliseconds, Object};
use std::sync::Arc;
use tokio::sync::Notify;
use tokio::time::timeout;
use wasmtime::{ResourceLimiterAsync, Result};

#[repr(u8)]
#[derive(Clone, Copy, PartialEq)]
#[expect(dead_code, reason = "C++ makes these")]
pub enum Verdict {
    Granted,
    /// Ask again when woken, or after `wait`.
    Wait,
    Overloaded,
    /// There will never be room.
    TooLarge,
}

#[repr(C)]
pub struct Answer {
    verdict: Verdict,
    wait: Milliseconds,
}

/// It may be called from any thread and under any lock, until its ticket has left.
#[repr(C)]
pub struct Waker {
    object: Object,
    wake: extern "C" fn(Object),
}

impl Waker {
    fn of(signal: &Notify) -> Self {
        extern "C" fn wake(signal: Object) {
            // SAFETY: a turn leaves before its signal is dropped, and the sweeper's is never dropped.
            unsafe { &*signal.0.cast::<Notify>() }.notify_one();
        }
        Self { object: Object(std::ptr::from_ref(signal).cast_mut().cast()), wake }
    }
}

#[repr(C)]
#[derive(Default)]
pub struct Grant {
    account: Object,
    /// What `keep` was given, or null for a fresh instance.
    idle_instance: Object,
}

#[repr(C)]
pub struct Sweep {
    /// One to drop. If it is null, ask again when woken or after `wait`.
    idle_instance: Object,
    wait: Milliseconds,
}

/// admission.h describes the functions.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct AdmissionTable {
    object: Object,
    /// Otherwise `grow` need not be asked.
    pub limits_memory: bool,
    enter: extern "C" fn(Object) -> Object,
    admit: extern "C" fn(Object, ticket: Object, Waker, &mut Grant) -> Answer,
    grow: extern "C" fn(Object, ticket: Object, bytes: u64, Waker) -> Answer,
    leave: extern "C" fn(Object, ticket: Object),
    keep: extern "C" fn(Object, account: Object, instance: Object) -> bool,
    retire: extern "C" fn(Object, account: Object),
    sweep: extern "C" fn(Object, Waker) -> Sweep,
    is_busy: extern "C" fn(Object) -> bool,
}

/// The server has no room for a request.
#[derive(Debug)]
pub struct Overloaded;

impl std::fmt::Display for Overloaded {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("other requests hold the container's memory")
    }
}

impl std::error::Error for Overloaded {}

pub enum Admitted {
    Fresh(Account),
    Idle(Object),
}

impl AdmissionTable {
    pub async fn admit(&'static self) -> Result<(Arc<Turn>, Admitted), Overloaded> {
        let turn = Arc::new(Turn { table: self, ticket: (self.enter)(self.object), signal: Notify::new() });
        let mut grant = Grant::default();
        if turn.ask(|waker| (self.admit)(self.object, turn.ticket, waker, &mut grant)).await != Verdict::Granted {
            return Err(Overloaded);
        }
        if grant.idle_instance.0.is_null() {
            return Ok((turn, Admitted::Fresh(Account { table: self, account: grant.account })));
        }
        Ok((turn, Admitted::Idle(grant.idle_instance)))
    }

    /// Waits for an idle instance that must go.
    pub async fn next_to_drop(&self, signal: &'static Notify) -> Object {
        loop {
            let sweep = (self.sweep)(self.object, Waker::of(signal));
            if !sweep.idle_instance.0.is_null() {
                return sweep.idle_instance;
            }
            _ = timeout(sweep.wait.get(), signal.notified()).await;
        }
    }

    pub fn is_busy(&self) -> bool {
        (self.is_busy)(self.object)
    }
}

/// A request's place, in the queue and then among those being served. It lasts until both its guest and its response's
/// body have ended.
pub struct Turn {
    table: &'static AdmissionTable,
    ticket: Object,
    signal: Notify,
}

impl Turn {
    async fn ask(&self, mut question: impl FnMut(Waker) -> Answer) -> Verdict {
        loop {
            let answer = question(Waker::of(&self.signal));
            if answer.verdict != Verdict::Wait {
                return answer.verdict;
            }
            // The box keeps a timer out of the future of every request that never waits.
            _ = Box::pin(timeout(answer.wait.get(), self.signal.notified())).await;
        }
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        (self.table.leave)(self.table.object, self.ticket);
    }
}

/// What is known of one instance. Drop it after the instance's store.
pub struct Account {
    table: &'static AdmissionTable,
    account: Object,
}

impl Account {
    /// Returns the call that offers the instance for reuse. It borrows nothing, since once the offer is taken, another
    /// thread may drop the instance and this account in it.
    pub fn offer(&self) -> impl FnOnce(Object) -> bool + use<> {
        let (table, account) = (self.table, self.account);
        move |instance| (table.keep)(table.object, account, instance)
    }
}

impl Drop for Account {
    fn drop(&mut self) {
        (self.table.retire)(self.table.object, self.account);
    }
}

/// Asks before the memories and tables of a turn's instance grow.
pub struct Limiter(pub Arc<Turn>);

impl Limiter {
    async fn grow(&self, bytes: usize) -> Result<bool> {
        let Turn { table, ticket, .. } = *self.0;
        match self.0.ask(|waker| (table.grow)(table.object, ticket, bytes as u64, waker)).await {
            Verdict::Overloaded => Err(Overloaded.into()),
            verdict => Ok(verdict == Verdict::Granted),
        }
    }
}

#[wasmtime_wasi::async_trait]
impl ResourceLimiterAsync for Limiter {
    async fn memory_growing(&mut self, current: usize, desired: usize, maximum: Option<usize>) -> Result<bool> {
        Ok(maximum.is_none_or(|maximum| desired <= maximum) && self.grow(desired - current).await?)
    }

    async fn table_growing(&mut self, current: usize, desired: usize, maximum: Option<usize>) -> Result<bool> {
        let bytes = (desired - current).saturating_mul(size_of::<usize>());
        Ok(maximum.is_none_or(|maximum| desired <= maximum) && self.grow(bytes).await?)
    }
}
