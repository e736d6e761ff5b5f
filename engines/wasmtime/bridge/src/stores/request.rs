//! What is asked of a store, and what it answers. Every kind of store has the same forms.

use crate::ffi::{Slice, Text};
use std::fmt;
use std::sync::Arc;

/// A reply has no items and the number zero, except as said here.
#[repr(u8)]
#[derive(Clone, Copy)]
pub enum StoreOperation {
    /// An item for each key. If they do not fit the room, the number is their size instead.
    Get,
    /// Likewise with every key, each followed by its value. Only the configuration has it.
    All,
    /// The number is one if the key exists.
    Exists,
    /// From the cursor in the request's number, which is zero at first. The first item is the next cursor in decimal,
    /// or zero at the end, and the others are keys.
    List,
    /// A value for each key.
    Set,
    Delete,
    /// By the request's number. The reply's is the new count.
    Increment,
    /// Sets the first value if the key has the second, or with no second if the key is missing. Then the number is one.
    Swap,
}

#[repr(C)]
pub struct StoreRequest {
    operation: StoreOperation,
    keys: Slice<Text>,
    values: Slice<Text>,
    number: i64,
    /// How many bytes the reply's items may hold.
    room: u64,
}

pub struct Request {
    pub operation: StoreOperation,
    pub keys: Vec<String>,
    pub values: Vec<Vec<u8>>,
    pub number: i64,
}

impl Request {
    /// It is shared, since a thread may still be at it when its guest is gone.
    pub fn of(operation: StoreOperation, keys: Vec<String>, values: Vec<Vec<u8>>) -> Arc<Self> {
        Arc::new(Self { operation, keys, values, number: 0 })
    }

    pub fn size(&self) -> usize {
        self.keys.iter().map(String::len).chain(self.values.iter().map(Vec::len)).sum()
    }

    pub fn lend<R>(&self, room: usize, call: impl FnOnce(&StoreRequest) -> R) -> R {
        let keys: Vec<Text> = self.keys.iter().map(|key| key.as_str().into()).collect();
        let values: Vec<Text> = self.values.iter().map(|value| value.as_slice().into()).collect();
        let Self { operation, number, .. } = *self;
        call(&StoreRequest { operation, keys: keys[..].into(), values: values[..].into(), number, room: room as u64 })
    }
}

#[derive(Default)]
pub struct Reply {
    pub items: Vec<Option<Vec<u8>>>,
    pub number: i64,
}

impl Reply {
    pub fn into_value(mut self) -> Option<Vec<u8>> {
        self.items.pop()?
    }

    /// Set if the request must be made again, with this much room.
    pub fn room_wanted_by(&self, request: &Request) -> Option<usize> {
        let reads = matches!(request.operation, StoreOperation::Get | StoreOperation::All);
        (reads && self.number > 0).then_some(self.number as usize)
    }
}

pub enum StoreError {
    /// By the network policy.
    Denied,
    Other(String),
}

impl fmt::Display for StoreError {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::Denied => "the options network and allowed_hosts do not allow its server",
            Self::Other(cause) => cause,
        })
    }
}
