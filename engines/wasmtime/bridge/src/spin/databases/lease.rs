//! One request's sole use of a link. Dropping it resets or closes the link, whatever became of the guest.

use super::budget::{Budget, Claim};
use super::link::{Link, Protocol};
use super::pool::{Offer, Place, Pool};
use super::table::{DatabaseTable, Residue};
use std::pin::pin;
use std::sync::Mutex;
use std::time::Duration;
use tokio::runtime::Handle;
use tokio::time::timeout;
use wasmtime::{Result, ensure};

/// A reply is in the client's buffer, and then in its values.
const REPLY_COPIES: usize = 2;
/// A command is in the client's form, then encoded, and then in its buffer.
const COMMAND_COPIES: usize = 3;

#[derive(Debug)]
pub struct TooManyConnections;

impl std::fmt::Display for TooManyConnections {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("too many connections")
    }
}

impl std::error::Error for TooManyConnections {}

struct Wear {
    residue: Residue,
    /// Commands that were begun and have had no reply.
    unanswered: usize,
    largest_command: usize,
    /// Half of a reply is unread, and will stay so.
    is_stuck: bool,
}

pub struct Lease<P: Protocol> {
    held: Option<(Link<P>, Place<P>)>,
    pub budget: Budget,
    replies: Claim,
    wear: Mutex<Wear>,
}

impl<P: Protocol> Lease<P> {
    /// Only the host's own check is ever sent on a link that may be dead, so nothing of the guest's is sent twice.
    pub async fn take(
        pool: &'static Pool<P>,
        table: &DatabaseTable,
        budget: Budget,
        (address, authorities): (&str, &str),
        connect: impl Future<Output = Result<Link<P>>>,
    ) -> Result<Self> {
        let offer = timeout(table.limits.wait.get(), pool.ask(table.component, address, authorities)).await;
        let Offer { link, needs_check, place } = offer.map_err(|_| TooManyConnections)?;
        let link = match link.filter(|link| !link.is_closed()) {
            Some(link) if !needs_check || link.confirm(table.limits.upkeep.get(), link.client.answers()).await => link,
            _ => connect.await?,
        };
        link.meter.end_reply();
        let wear = Wear { residue: Residue::Nothing, unanswered: 0, largest_command: 0, is_stuck: false };
        Ok(Self { held: Some((link, place)), replies: budget.claim(REPLY_COPIES), budget, wear: wear.into() })
    }

    fn link(&self) -> &Link<P> {
        &self.held.as_ref().expect("only a drop takes it").0
    }

    pub fn client(&self) -> &P {
        &self.link().client
    }

    /// Call it before the command is sent.
    pub fn expect(&self, residue: Residue) {
        let mut wear = self.wear.lock().unwrap();
        if residue > wear.residue {
            wear.residue = residue;
        }
    }

    /// Runs `work`, which sends a command of `size` bytes or waits for its reply. If this is dropped before it ends, the
    /// link is closed at the end of the lease.
    pub async fn run<T>(&self, size: usize, work: impl Future<Output = T>) -> Result<T> {
        let command = self.budget.claim(COMMAND_COPIES);
        command.reach(size).await?;
        {
            let mut wear = self.wear.lock().unwrap();
            wear.unanswered += 1;
            wear.largest_command = wear.largest_command.max(size);
        }
        let result = self.read(work).await?;
        self.wear.lock().unwrap().unanswered -= 1;
        Ok(result)
    }

    /// Runs `work`, which waits for something that a reset could skip.
    pub async fn read<T>(&self, work: impl Future<Output = T>) -> Result<T> {
        let (link, mut work) = (self.link(), pin!(work));
        loop {
            ensure!(
                !self.wear.lock().unwrap().is_stuck,
                "the connection was given up after a reply that was too large"
            );
            match link.drive(work.as_mut()).await {
                Ok(result) => {
                    link.meter.end_reply();
                    return Ok(result);
                }
                Err(needed) => {
                    self.replies.reach(needed).await.inspect_err(|_| self.wear.lock().unwrap().is_stuck = true)?;
                    link.meter.allow(needed);
                }
            }
        }
    }
}

impl<P: Protocol> Drop for Lease<P> {
    fn drop(&mut self) {
        let (mut link, place) = self.held.take().expect("only a drop takes it");
        let wear = self.wear.get_mut().unwrap();
        link.buffers = link.buffers.max(wear.largest_command).max(self.replies.size());
        link.meter.end_lease();
        let is_midway = wear.unanswered > 0 || wear.is_stuck;
        match wear.residue {
            Residue::Nothing if !is_midway => return place.keep(link),
            Residue::Lasting if !is_midway => return,
            _ => {}
        }
        // What waits for the server has a task of its own, so that the request does not.
        let Ok(runtime) = Handle::try_current() else { return };
        let patience = self.budget.limits.upkeep.get();
        if is_midway {
            runtime.spawn(give_up(link, place, patience));
            return;
        }
        runtime.spawn(async move {
            if link.confirm(patience, link.client.reset()).await {
                place.keep(link);
            } else {
                give_up(link, place, patience).await;
            }
        });
    }
}

/// Frees the link's buffers at once, since Admission expects a request's memory to go with it.
fn give_up<P: Protocol>(link: Link<P>, place: Place<P>, patience: Duration) -> impl Future<Output = ()> {
    let cancellation = link.client.cancellation();
    drop(link);
    async move {
        _ = timeout(patience, cancellation).await;
        drop(place);
    }
}
