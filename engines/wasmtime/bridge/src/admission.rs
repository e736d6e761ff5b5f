//! The table of Admission, which says when a request may start, on which instance, and whether that may grow. Its
//! answers become futures here, and its tickets and accounts values that are given back on drop.

use crate::alarm;
use crate::ffi::{Milliseconds, Object};
use futures::task::AtomicWaker;
use std::future::poll_fn;
use std::net::IpAddr;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::task::Poll;
use std::time::Duration;
use tokio::sync::Notify;
use tokio::time::timeout;
use wasmtime::{Engine, Result};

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

/// Why a request was refused, or its guest stopped.
#[repr(u8)]
#[derive(Clone, Copy, Debug, PartialEq)]
#[allow(dead_code, reason = "C++ makes these")]
pub enum Shortage {
    QueueFull,
    QueueTimeout,
    Memory,
    Abandoned,
    SlowProbe,
}

#[repr(C)]
pub struct Answer {
    verdict: Verdict,
    /// If it is overloaded.
    shortage: Shortage,
    /// If a guest may resume, the time slice that must hold, or zero.
    wait: Milliseconds,
}

/// What a waker wakes.
#[derive(Default)]
pub struct Signal {
    asker: Notify,
    guest: AtomicWaker,
}

/// It may be called from any thread and under any lock, until its ticket has left.
#[repr(C)]
pub struct Waker {
    object: Object,
    wake: extern "C" fn(Object),
}

impl Waker {
    fn of(signal: &Signal) -> Self {
        extern "C" fn wake(signal: Object) {
            // SAFETY: a turn leaves before its signal is dropped, and the sweeper's is never dropped.
            let signal = unsafe { &*signal.0.cast::<Signal>() };
            signal.asker.notify_one();
            signal.guest.wake();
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
    /// Otherwise `grow` need not be asked.
    is_metered: bool,
    /// The most random bytes that it may ask for at once.
    largest_random: u64,
}

#[repr(C)]
pub struct Sweep {
    /// One to drop. If it is null, ask again when woken or after `wait`.
    idle_instance: Object,
    wait: Milliseconds,
}

/// An IPv6 address, or IPv4 mapped into it.
#[repr(C)]
pub struct Peer {
    octets: [u8; 16],
}

/// What a request is for.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Claim {
    /// By its place among the server's.
    pub handler: u32,
    /// Zero for a client's request, and otherwise one more than that of the request whose guest calls.
    pub depth: u32,
}

/// admission.h describes the functions.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct AdmissionTable {
    object: Object,
    enter: extern "C" fn(Object, Claim, probe: Option<&Peer>, Waker) -> Object,
    admit: extern "C" fn(Object, ticket: Object, &mut Grant) -> Answer,
    resume: extern "C" fn(Object, ticket: Object) -> Answer,
    pause: extern "C" fn(Object, ticket: Object, preempted: bool),
    grow: extern "C" fn(Object, ticket: Object, current: u64, bytes: u64) -> Answer,
    reserve: extern "C" fn(Object, ticket: Object, bytes: u64) -> Answer,
    largest_copy: extern "C" fn(Object) -> u64,
    abandon: extern "C" fn(Object, ticket: Object),
    leave: extern "C" fn(Object, ticket: Object),
    keep: extern "C" fn(Object, account: Object, instance: Object) -> bool,
    retire: extern "C" fn(Object, account: Object),
    sweep: extern "C" fn(Object, Waker) -> Sweep,
    tick: extern "C" fn(Object) -> Milliseconds,
    is_busy: extern "C" fn(Object) -> bool,
}

/// The server has no room for a request.
#[derive(Clone, Copy, Debug)]
pub struct Overloaded(pub Shortage);

impl std::fmt::Display for Overloaded {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(match self.0 {
            Shortage::QueueFull => "the queue is full",
            Shortage::QueueTimeout => "it waited for http_queue_timeout",
            Shortage::Memory => "the container's memory ran short",
            Shortage::Abandoned => "its client had left, and its room was wanted",
            Shortage::SlowProbe => "it held a place for probes that another wanted",
        })
    }
}

impl std::error::Error for Overloaded {}

pub enum Admitted {
    Fresh(Account),
    Idle(Object),
}

impl AdmissionTable {
    /// `probe` is the peer of a probe. The limiter is for a guest whose memory is metered.
    pub async fn admit(
        &'static self,
        claim: Claim,
        probe: Option<IpAddr>,
    ) -> Result<(Arc<Turn>, Admitted, Option<Limiter>), Overloaded> {
        let peer = probe.map(|address| match address {
            IpAddr::V4(address) => Peer { octets: address.to_ipv6_mapped().octets() },
            IpAddr::V6(address) => Peer { octets: address.octets() },
        });
        let signal = Box::<Signal>::default();
        let ticket = (self.enter)(self.object, claim, peer.as_ref(), Waker::of(&signal));
        let turn = Arc::new(Turn { table: self, ticket, signal, preempted: false.into(), largest_random: 0.into() });
        let mut grant = Grant::default();
        turn.ask(|| (self.admit)(self.object, ticket, &mut grant)).await?;
        turn.largest_random.store(grant.largest_random, Ordering::Relaxed);
        let admitted = if grant.idle_instance.0.is_null() {
            Admitted::Fresh(Account { table: self, account: grant.account })
        } else {
            Admitted::Idle(grant.idle_instance)
        };
        let limiter = grant.is_metered.then(|| Limiter(turn.clone()));
        Ok((turn, admitted, limiter))
    }

    /// Waits for an idle instance that must go.
    pub async fn next_to_drop(&self, signal: &'static Signal) -> Object {
        loop {
            let sweep = (self.sweep)(self.object, Waker::of(signal));
            if !sweep.idle_instance.0.is_null() {
                return sweep.idle_instance;
            }
            _ = timeout(sweep.wait.get(), signal.asker.notified()).await;
            // Tokio's own yield comes back once the thread has run all that is ready, and looked at its sockets.
            tokio::task::yield_now().await;
        }
    }

    /// Returns the most that the next time slice may last.
    pub fn tick(&self) -> Duration {
        alarm::note_tick();
        (self.tick)(self.object).get()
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
    signal: Box<Signal>,
    preempted: AtomicBool,
    largest_random: AtomicU64,
}

impl Turn {
    /// Whether it was granted.
    async fn ask(&self, mut question: impl FnMut() -> Answer) -> Result<bool, Overloaded> {
        loop {
            let answer = question();
            match answer.verdict {
                // The box keeps a timer out of the future of every request that never waits.
                Verdict::Wait => _ = Box::pin(timeout(answer.wait.get(), self.signal.asker.notified())).await,
                Verdict::Overloaded => return Err(Overloaded(answer.shortage)),
                verdict => return Ok(verdict == Verdict::Granted),
            }
        }
    }

    /// Runs the turn's guest while Admission lets it.
    pub async fn run(&self, engine: &Engine, mut guest: Pin<&mut impl Future<Output = Result<()>>>) -> Result<()> {
        let Self { table, ticket, .. } = *self;
        let running = poll_fn(|cx| {
            self.signal.guest.register(cx.waker());
            let answer = (table.resume)(table.object, ticket);
            match answer.verdict {
                Verdict::Wait => return Poll::Pending,
                Verdict::Overloaded => return Poll::Ready(Err(Overloaded(answer.shortage).into())),
                _ => {}
            }
            let polled = alarm::during(engine, answer.wait.get(), || guest.as_mut().poll(cx));
            (table.pause)(table.object, ticket, self.preempted.swap(false, Ordering::Relaxed));
            polled
        });
        running.await
    }

    pub fn largest_random(&self) -> u64 {
        self.largest_random.load(Ordering::Relaxed)
    }

    /// The client has left, and the guest runs on.
    pub fn abandon(&self) {
        (self.table.abandon)(self.table.object, self.ticket);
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
    pub async fn grow(&self, current: usize, bytes: usize) -> Result<bool> {
        let Turn { table, ticket, .. } = *self.0;
        Ok(self.0.ask(|| (table.grow)(table.object, ticket, current as u64, bytes as u64)).await?)
    }

    /// For what the host holds for the guest.
    pub async fn reserve(&self, bytes: usize) -> Result<bool> {
        let Turn { table, ticket, .. } = *self.0;
        Ok(self.0.ask(|| (table.reserve)(table.object, ticket, bytes as u64)).await?)
    }

    pub fn largest_copy(&self) -> usize {
        (self.0.table.largest_copy)(self.0.table.object) as usize
    }

    /// The guest is about to yield at the end of its time slice.
    pub fn note_preemption(&self) {
        self.0.preempted.store(true, Ordering::Relaxed);
    }
}
