//! The table of Stores.

use super::request::{Reply, Request, StoreError, StoreRequest};
use crate::ffi::{Milliseconds, Object, Sink, Text};

#[repr(C)]
pub struct StoreItem {
    is_present: bool,
    bytes: Text,
}

#[repr(u8)]
#[expect(dead_code, reason = "C++ makes these")]
pub enum StoreProgress {
    Done,
    /// Nothing was changed. Ask again on a thread that may wait.
    WouldWait,
    /// The last item is the cause.
    Failed,
}

#[repr(u8)]
#[allow(dead_code, reason = "C++ makes these")]
pub enum StoreLookup {
    Found,
    Missing,
    Denied,
}

#[repr(C)]
pub struct Performed {
    progress: StoreProgress,
    number: i64,
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct StoreLimits {
    /// For one request, with its wait for the store and for a connection.
    pub timeout: Milliseconds,
    /// A request or a reply of up to this size needs no grant of memory.
    pub allowance: usize,
    /// How many times over the host may hold a larger one.
    pub copies: usize,
    /// Otherwise a local store holds up the thread that asks.
    pub waits_elsewhere: bool,
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct StoreTable {
    pub object: Object,
    pub limits: StoreLimits,
    /// Gives a store's place in `StoresSpec`.
    pub find: extern "C" fn(Object, name: Text, place: &mut u32) -> StoreLookup,
    /// For a local store.
    perform: extern "C" fn(store: Object, &StoreRequest, may_wait: bool, Sink<StoreItem>) -> Performed,
    /// The words of the Redis command whose reply, once flattened, is the request's. None if there is nothing to do.
    pub command: extern "C" fn(&StoreRequest, Sink<Text>),
    /// For a failure that is not the guest's doing.
    report: extern "C" fn(store: Object, cause: Text),
}

impl StoreTable {
    /// `None` if it would have to wait, and may not.
    pub fn perform(
        &self,
        store: Object,
        request: &Request,
        room: usize,
        may_wait: bool,
    ) -> Option<Result<Reply, StoreError>> {
        let mut items = Vec::new();
        let mut receive = |item: StoreItem| items.push(item.is_present.then(|| item.bytes.bytes().to_vec()));
        let Performed { progress, number } =
            request.lend(room, |lent| Sink::lend(&mut receive, |sink| (self.perform)(store, lent, may_wait, sink)));
        let reply = Reply { items, number };
        match progress {
            StoreProgress::Done => Some(Ok(reply)),
            StoreProgress::WouldWait => None,
            StoreProgress::Failed => {
                Some(Err(StoreError::Other(String::from_utf8_lossy(&reply.into_value().unwrap_or_default()).into())))
            }
        }
    }

    pub fn reported(&self, store: Object, error: StoreError) -> StoreError {
        (self.report)(store, error.to_string().as_str().into());
        error
    }

    pub fn timed_out(&self) -> StoreError {
        StoreError::Other(format!("the store did not answer within {:?}", self.limits.timeout.get()))
    }
}
