//! Carries a guest's requests to its configuration and its key-value stores, within the memory that it is granted.

mod local;
mod remote;
mod request;
mod table;

use crate::admission::Limiter;
use crate::ffi::{Object, Slice};
use crate::outgoing::Client;
use local::Local;
use remote::Remote;
use std::sync::Arc;
use table::{StoreLimits, StoreTable};
use wasmtime::Result;

pub use remote::{RedisServer, log_in, spoils_connection};
pub use request::{Reply, Request, StoreError, StoreOperation};
pub use table::StoreLookup;

#[repr(C)]
pub struct StoreSpec {
    object: Object,
    /// Its host is empty for a local store.
    redis: RedisServer,
}

/// It holds only what the guest imports.
#[repr(C)]
pub struct StoresSpec {
    table: StoreTable,
    config: Object,
    stores: Slice<StoreSpec>,
}

pub enum Store {
    Local(Local),
    Remote(Remote),
}

/// What an instance may hold of the host's memory for a store. A grant lasts as long as the instance, as that of its
/// own memory does, so only a request or a reply that is larger than any before asks for more.
pub struct Room<'a> {
    pub limiter: Option<&'a Limiter>,
    pub granted: &'a mut usize,
}

impl Room<'_> {
    pub fn bytes(&self) -> usize {
        if self.limiter.is_some() { *self.granted } else { usize::MAX }
    }

    /// Whether it has `bytes` in all now. The error sheds the guest.
    pub async fn reserve(&mut self, bytes: usize) -> Result<bool> {
        let Some(limiter) = self.limiter.filter(|_| bytes > *self.granted) else { return Ok(true) };
        let fits = limiter.reserve(bytes - *self.granted).await?;
        if fits {
            *self.granted = bytes;
        }
        Ok(fits)
    }
}

pub struct Stores {
    table: StoreTable,
    pub config: Store,
    stores: Vec<Store>,
}

impl Stores {
    pub fn new(spec: &StoresSpec) -> Self {
        let store = |StoreSpec { object, redis }: &StoreSpec| match redis.host.bytes() {
            [] => Store::Local(Local::new(*object)),
            _ => Store::Remote(Remote::new(*object, redis)),
        };
        let stores = spec.stores.items().iter().map(store).collect();
        Self { table: spec.table, config: Store::Local(Local::new(spec.config)), stores }
    }

    pub fn find(&self, name: &str) -> Result<u32, StoreLookup> {
        let mut place = 0;
        match (self.table.find)(self.table.object, name.into(), &mut place) {
            StoreLookup::Found => Ok(place),
            refusal => Err(refusal),
        }
    }

    pub fn numbered(&self, place: u32) -> &Store {
        &self.stores[place as usize]
    }

    /// For a request or a reply of `bytes`.
    pub async fn make_room(&self, room: &mut Room<'_>, bytes: usize) -> Result<Result<(), StoreError>> {
        let StoreLimits { allowance, copies, .. } = self.table.limits;
        let fits = bytes <= allowance || room.reserve(bytes.saturating_mul(copies)).await?;
        Ok(fits
            .then_some(())
            .ok_or_else(|| StoreError::Other(format!("{bytes} bytes are too many for the container's memory"))))
    }

    pub async fn ask(
        &'static self,
        store: &'static Store,
        request: &Arc<Request>,
        mut room: Room<'_>,
        client: &Client,
    ) -> Result<Result<Reply, StoreError>> {
        let limits = &self.table.limits;
        let mut wanted = request.size();
        loop {
            if let Err(error) = self.make_room(&mut room, wanted).await? {
                return Ok(Err(error));
            }
            let largest = limits.allowance.max(room.bytes() / limits.copies);
            let reply = match store {
                Store::Local(local) => local.ask(&self.table, request, largest).await,
                Store::Remote(remote) => Box::pin(remote.ask(&self.table, client, request, largest)).await,
            };
            match reply.as_ref().ok().and_then(|reply| reply.room_wanted_by(request)) {
                Some(more) => wanted = more,
                None => return Ok(reply),
            }
        }
    }
}
