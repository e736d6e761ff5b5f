//! Shares the container's memory among instances, so that overload waits instead of meeting the OOM killer.
//!
//! An instance is charged for the size of its memories, which is at least what they occupy. It reserves what recent
//! instances reached, so most never have to wait in the middle of a request. Each request is charged apart for its
//! buffers, which a slow client holds for longer than the instance lives.

use super::Settings;
use std::pin::pin;
use std::sync::{Mutex, MutexGuard};
use std::time::Duration;
use tokio::sync::Notify;
use wasmtime::{ResourceLimiterAsync, Result};

/// The server has no room for a request.
#[derive(Debug)]
pub struct Overloaded;

impl std::fmt::Display for Overloaded {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("other requests hold the container's memory")
    }
}

impl std::error::Error for Overloaded {}

#[derive(Default)]
struct Ledger {
    reserved: u64,
    /// The largest recent instance. It fades as smaller ones finish.
    estimate: u64,
    admitting: bool,
    growing: bool,
}

pub struct Budget {
    total: u64,
    overhead: u64,
    patience: Duration,
    ledger: Mutex<Ledger>,
    /// Keeps admissions in order of arrival.
    line: tokio::sync::Mutex<()>,
    changed: Notify,
    /// Notified when someone starts to wait.
    pub shortage: Notify,
}

/// Marks the ledger while someone waits for memory.
struct Waiting<'a>(&'a Budget, fn(&mut Ledger) -> &mut bool);

impl Drop for Waiting<'_> {
    fn drop(&mut self) {
        *self.1(&mut self.0.ledger()) = false;
        self.0.changed.notify_waiters();
    }
}

impl Budget {
    pub fn new(settings: &Settings) -> Self {
        let estimate = settings.instance_initial_memory;
        Self {
            total: settings.memory_budget,
            overhead: settings.request_overhead,
            patience: settings.queue_timeout.get(),
            ledger: Mutex::new(Ledger { estimate, ..Ledger::default() }),
            line: tokio::sync::Mutex::new(()),
            changed: Notify::new(),
            shortage: Notify::new(),
        }
    }

    fn ledger(&self) -> MutexGuard<'_, Ledger> {
        self.ledger.lock().unwrap()
    }

    pub fn is_short(&self) -> bool {
        let ledger = self.ledger();
        ledger.admitting || ledger.growing
    }

    fn reserve(&self, ledger: &mut Ledger, bytes: u64) -> Option<u64> {
        (ledger.reserved + bytes <= self.total).then(|| {
            ledger.reserved += bytes;
            bytes
        })
    }

    async fn wait_for(&self, attempt: impl Fn(&mut Ledger) -> Option<u64>) -> u64 {
        loop {
            let changed = pin!(self.changed.notified());
            if let Some(reserved) = attempt(&mut self.ledger()) {
                return reserved;
            }
            self.shortage.notify_one();
            changed.await;
        }
    }

    /// Running instances that need more come before new ones.
    fn attempt_admission(&self, ledger: &mut Ledger) -> Option<u64> {
        let bytes = (ledger.estimate + self.overhead).min(self.total);
        if ledger.growing { None } else { self.reserve(ledger, bytes) }
    }

    fn admission(&'static self, reserved: u64) -> Admission {
        let instance = Charge { budget: self, reserved: reserved - self.overhead, used: 0 };
        Admission { instance, buffers: self.buffers() }
    }

    fn buffers(&'static self) -> Charge {
        Charge { budget: self, reserved: self.overhead, used: 0 }
    }

    /// For a request whose instance is charged already.
    pub fn try_admit_request(&'static self) -> Option<Charge> {
        let reserved = self.reserve(&mut self.ledger(), self.overhead);
        reserved.map(|_| self.buffers())
    }

    pub fn try_admit(&'static self) -> Option<Admission> {
        let mut ledger = self.ledger();
        if ledger.admitting { None } else { self.attempt_admission(&mut ledger).map(|bytes| self.admission(bytes)) }
    }

    pub async fn admit(&'static self) -> Admission {
        let _first = self.line.lock().await;
        self.ledger().admitting = true;
        let _waiting = Waiting(self, |ledger| &mut ledger.admitting);
        self.admission(self.wait_for(|ledger| self.attempt_admission(ledger)).await)
    }

    /// Only one instance may wait, since two could each be waiting for the other's memory.
    async fn extend(&self, bytes: u64, to: u64) -> Result<u64, Overloaded> {
        {
            let mut ledger = self.ledger();
            ledger.estimate = ledger.estimate.max(to);
            if let Some(reserved) = self.reserve(&mut ledger, bytes) {
                return Ok(reserved);
            }
            if std::mem::replace(&mut ledger.growing, true) {
                return Err(Overloaded);
            }
        }
        let _waiting = Waiting(self, |ledger| &mut ledger.growing);
        let reserving = self.wait_for(|ledger| self.reserve(ledger, bytes));
        tokio::time::timeout(self.patience, reserving).await.map_err(|_| Overloaded)
    }
}

pub struct Admission {
    pub instance: Charge,
    pub buffers: Charge,
}

/// A share of the budget, given back on drop.
pub struct Charge {
    budget: &'static Budget,
    reserved: u64,
    used: u64,
}

impl Charge {
    async fn grow(&mut self, bytes: usize) -> Result<bool> {
        let used = self.used.saturating_add(bytes as u64);
        if used > self.budget.total - self.budget.overhead {
            return Ok(false);
        }
        if used > self.reserved {
            self.reserved += self.budget.extend(used - self.reserved, used).await?;
        }
        self.used = used;
        Ok(true)
    }
}

impl Drop for Charge {
    fn drop(&mut self) {
        let mut ledger = self.budget.ledger();
        ledger.reserved -= self.reserved;
        if self.used > 0 {
            ledger.estimate = self.used.max(ledger.estimate - ledger.estimate / 16);
        }
        drop(ledger);
        self.budget.changed.notify_waiters();
    }
}

#[wasmtime_wasi::async_trait]
impl ResourceLimiterAsync for Charge {
    async fn memory_growing(&mut self, current: usize, desired: usize, maximum: Option<usize>) -> Result<bool> {
        Ok(maximum.is_none_or(|maximum| desired <= maximum) && self.grow(desired - current).await?)
    }

    async fn table_growing(&mut self, current: usize, desired: usize, maximum: Option<usize>) -> Result<bool> {
        let bytes = (desired - current).saturating_mul(size_of::<usize>());
        Ok(maximum.is_none_or(|maximum| desired <= maximum) && self.grow(bytes).await?)
    }
}
