//! What a host call takes from its instance while it runs. A call of an `async func` runs beside others, and so cannot
//! hold the instance itself.

use crate::admission::Limiter;
use crate::guest::Guest;
use crate::host::Host;
use crate::stores::Room;
use std::sync::Arc;

pub struct Grant {
    pub guest: &'static Guest,
    /// Of the memory that the instance has been granted for its calls.
    pub bytes: usize,
    limiter: Option<Limiter>,
    /// The limiter holds the request's place, which an idle instance must not.
    _tie: Arc<()>,
}

impl Grant {
    /// It takes all that the instance has, so a call beside it must ask for its own.
    pub fn take(host: &mut Host) -> Self {
        let limiter = host.limiter.as_ref().map(|limiter| Limiter(limiter.0.clone()));
        Self { guest: host.guest, bytes: std::mem::take(&mut host.store_room), limiter, _tie: host.tie() }
    }

    pub fn room(&mut self) -> Room<'_> {
        Room { limiter: self.limiter.as_ref(), granted: &mut self.bytes }
    }

    pub fn give_back(self, host: &mut Host) {
        host.store_room += self.bytes;
    }
}
