//! The table of ConnectionClock, which hears what a connection does and says how long it may stay quiet.

use crate::ffi::{Milliseconds, Object};
use std::sync::Arc;

#[repr(u8)]
pub enum ConnectionEvent {
    Read,
    Http2Preface,
    Written,
    WriteBlocked,
    Http1Request,
    Http2Request,
    /// Its response's body has ended too.
    RequestEnded,
    /// A body starts to wait for the client, to send or to take more.
    BodyStalled,
    BodyResumed,
}

#[repr(C)]
pub struct Patience {
    pub expired: bool,
    /// It has requests in flight.
    pub busy: bool,
    pub http2: bool,
    /// When to ask again.
    pub wait: Milliseconds,
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct ClockTable {
    object: Object,
    open: extern "C" fn(Object) -> Object,
    note: extern "C" fn(clock: Object, ConnectionEvent),
    check: extern "C" fn(clock: Object, closing: bool) -> Patience,
    close: extern "C" fn(clock: Object),
}

pub struct Activity {
    table: &'static ClockTable,
    clock: Object,
}

impl Activity {
    pub fn new(table: &'static ClockTable) -> Arc<Self> {
        Arc::new(Self { table, clock: (table.open)(table.object) })
    }

    pub fn note(&self, event: ConnectionEvent) {
        (self.table.note)(self.clock, event);
    }

    pub fn check(&self, closing: bool) -> Patience {
        (self.table.check)(self.clock, closing)
    }

    pub fn begin_request(self: &Arc<Self>, http2: bool) -> InFlight {
        self.note(if http2 { ConnectionEvent::Http2Request } else { ConnectionEvent::Http1Request });
        InFlight(self.clone())
    }
}

impl Drop for Activity {
    fn drop(&mut self) {
        (self.table.close)(self.clock);
    }
}

pub struct InFlight(Arc<Activity>);

impl InFlight {
    pub fn stall(&self) -> Stall {
        Stall { activity: self.0.clone(), stalled: false }
    }
}

impl Drop for InFlight {
    fn drop(&mut self) {
        self.0.note(ConnectionEvent::RequestEnded);
    }
}

/// Whether one body waits for the client.
pub struct Stall {
    activity: Arc<Activity>,
    stalled: bool,
}

impl Stall {
    pub fn set(&mut self, stalled: bool) {
        if std::mem::replace(&mut self.stalled, stalled) != stalled {
            self.activity.note(if stalled { ConnectionEvent::BodyStalled } else { ConnectionEvent::BodyResumed });
        }
    }
}

impl Drop for Stall {
    fn drop(&mut self) {
        self.set(false);
    }
}
