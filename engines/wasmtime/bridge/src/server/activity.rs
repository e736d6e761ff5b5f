//! The table of ConnectionClock, which hears what a connection or an HTTP/2 stream does, and says how long it may stay quiet.

use crate::ffi::{Milliseconds, Object, Text};
use std::sync::Arc;

#[repr(u8)]
pub enum ConnectionEvent {
    Written,
    WriteBlocked,
    Http1Request,
    Http2Request,
    /// A request of HTTP/1 that has a body gets its guest, and later its response's head.
    UploadAdmitted,
    UploadAnswered,
    /// The unread rest of a body is being thrown away. It counts as a request.
    Discarding,
    /// A response's body has ended.
    RequestEnded,
    /// A body starts to wait for the client, to send or to take more.
    BodyStalled,
    BodyResumed,
    /// Some of an HTTP/2 stream's response was sent.
    BodyTaken,
}

#[repr(C)]
pub struct Patience {
    pub expired: bool,
    /// It has requests in flight.
    pub busy: bool,
    pub http2: bool,
    /// Its guest leaves a body unread, behind which the client's end may be waiting.
    pub reads_ahead: bool,
    /// When to ask again.
    pub wait: Milliseconds,
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct ClockTable {
    object: Object,
    open: extern "C" fn(Object) -> Object,
    note: extern "C" fn(clock: Object, ConnectionEvent),
    receive: extern "C" fn(clock: Object, bytes: Text),
    hold_ahead: extern "C" fn(clock: Object, bytes: usize) -> bool,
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

    pub fn receive(&self, bytes: &[u8]) {
        (self.table.receive)(self.clock, bytes.into());
    }

    pub fn hold_ahead(&self, bytes: usize) -> bool {
        (self.table.hold_ahead)(self.clock, bytes)
    }

    pub async fn expiry(&self) {
        while let Patience { expired: false, wait, .. } = self.check(false) {
            tokio::time::sleep(wait.get()).await;
        }
    }

    pub fn begin(self: &Arc<Self>, request: ConnectionEvent) -> InFlight {
        self.note(request);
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
    pub fn activity(&self) -> &Arc<Activity> {
        &self.0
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
    pub fn new(activity: &Arc<Activity>) -> Self {
        Self { activity: activity.clone(), stalled: false }
    }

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
