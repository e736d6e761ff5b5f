//! What the host holds for an instance's database calls, which may be several at once.

use super::table::DatabaseLimits;
use crate::admission::{Limiter, Turn};
use crate::host::Host;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use wasmtime::{Result, bail, ensure};

/// A grant lasts as long as the instance, so only a sum that is larger than any before asks for more.
#[derive(Default)]
struct Ledger {
    held: AtomicUsize,
    granted: AtomicUsize,
}

/// It belongs to one request. An instance that still has one when its request ends is not reused.
#[derive(Clone)]
pub struct Budget {
    pub limits: &'static DatabaseLimits,
    ledger: Arc<Ledger>,
    /// None if memory is not metered.
    turn: Option<Arc<Turn>>,
    _tie: Arc<()>,
}

impl Budget {
    pub fn of(host: &mut Host, limits: &'static DatabaseLimits) -> Result<Self> {
        let found = host.table.iter_mut().find_map(|entry| entry.downcast_ref::<Arc<Ledger>>().cloned());
        let ledger = found.clone().unwrap_or_default();
        if found.is_none() {
            host.table.push(ledger.clone())?;
        }
        let turn = host.limiter.as_ref().map(|limiter| limiter.0.clone());
        Ok(Self { limits, ledger, turn, _tie: host.tie() })
    }

    /// For something of which the host makes so many copies.
    pub fn claim(&self, copies: usize) -> Claim {
        Claim { budget: self.clone(), copies, size: 0.into() }
    }

    pub fn check_size(&self, size: usize) -> Result<()> {
        ensure!(size <= self.limits.largest, "the data exceeds the limit of {} bytes", self.limits.largest);
        Ok(())
    }
}

pub struct Claim {
    budget: Budget,
    copies: usize,
    size: AtomicUsize,
}

impl Claim {
    pub fn size(&self) -> usize {
        self.size.load(Relaxed)
    }

    /// Makes it at least so large. The error is `Overloaded` if the guest is shed.
    pub async fn reach(&self, size: usize) -> Result<()> {
        let Budget { limits, ledger, turn, .. } = &self.budget;
        self.budget.check_size(size)?;
        while let Some(turn) = turn {
            let granted = ledger.granted.load(Relaxed).max(limits.allowance);
            let wanted = ledger.held.load(Relaxed) + size.saturating_sub(self.size()) * self.copies;
            if wanted <= granted {
                break;
            }
            let more = (wanted - granted).next_multiple_of(limits.allowance);
            if !Limiter(turn.clone()).reserve(more).await? {
                bail!("the data is too large for the container's memory");
            }
            ledger.granted.fetch_max(granted + more, Relaxed);
        }
        ledger.held.fetch_add(size.saturating_sub(self.size.fetch_max(size, Relaxed)) * self.copies, Relaxed);
        Ok(())
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        self.budget.ledger.held.fetch_sub(self.size() * self.copies, Relaxed);
    }
}
