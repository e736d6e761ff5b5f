//! What all of a server's connections share.

use super::activity::ClockTable;
use super::instances::{CodeTable, Instances};
use super::routing::{Router, RouterTable};
use super::ticker::ChangeOverTable;
use crate::admission::AdmissionTable;
use crate::ffi::{Milliseconds, Object, Text};
use crate::outgoing::Client;
use crate::output::OutputTable;
use http::{HeaderMap, Request};
use hyper::body::{Body, Incoming};
use std::sync::atomic::{AtomicU64, Ordering};
use tokio::sync::watch;

#[repr(C)]
#[derive(Clone, Copy)]
pub struct ServerSettings {
    pub threads: u32,
    /// For name lookups and files.
    pub blocking_threads: u32,
    pub connections: u32,
    /// For each direction, or HTTP/2 stream. A request's head must fit.
    pub connection_buffer: usize,
    pub http2_streams: u32,
    /// How many streams may be cancelled before the server has looked at them.
    pub http2_cancels: u32,
    pub http2_stream_window: u32,
    pub http2_connection_window: u32,
    pub request_timeout: Milliseconds,
    pub drain_timeout: Milliseconds,
    /// For how long a body that nobody reads is taken from its client, and how long that client may pause.
    pub discard_timeout: Milliseconds,
    pub discard_pause: Milliseconds,
    /// How long a guest may go on once its response has ended.
    pub afterwork: Milliseconds,
    pub time_slice: Milliseconds,
    /// How many calls within the server may follow from one another.
    pub deepest_chain: u32,
}

#[repr(C)]
pub struct Failure {
    pub request: u64,
    pub method: Text,
    /// Without the query, which may hold secrets.
    pub path: Text,
    pub cause: Text,
    /// It may be empty.
    pub backtrace: Text,
}

/// Why the server gave up on a request.
#[repr(u8)]
pub enum Trouble {
    QueueFull,
    QueueTimeout,
    Memory,
    Abandoned,
    SlowProbe,
    RequestTimeout,
    DrainTimeout,
}

/// The table of RequestLog.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct LogTable {
    object: Object,
    failure: extern "C" fn(Object, &Failure),
    trouble: extern "C" fn(Object, Trouble, method: Text, path: Text),
}

impl LogTable {
    pub fn failure(&self, failure: &Failure) {
        (self.failure)(self.object, failure);
    }

    pub fn trouble(&self, trouble: Trouble, method: &str, path: &str) {
        (self.trouble)(self.object, trouble, method.into(), path.into());
    }
}

#[repr(C)]
pub struct RequestHead {
    method: Text,
    has_body: bool,
    headers: Object,
    /// Finds the first header of a lowercase name.
    find: extern "C" fn(headers: Object, name: Text, value: &mut Text) -> bool,
}

impl RequestHead {
    /// It borrows from `request`.
    pub fn of(request: &Request<Incoming>) -> Self {
        extern "C" fn find(headers: Object, name: Text, value: &mut Text) -> bool {
            // SAFETY: it points to the headers of a request that outlives its head.
            let headers = unsafe { &*headers.0.cast::<HeaderMap>() };
            headers.get(&*name.text()).map(|found| *value = found.as_bytes().into()).is_some()
        }
        let headers = Object(std::ptr::from_ref(request.headers()).cast_mut().cast());
        Self { method: request.method().as_str().into(), has_body: !request.body().is_end_stream(), headers, find }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Phase {
    Serving,
    /// Connections are to end as soon as they can without losing a request.
    Closing,
    /// They are to end now.
    Ended,
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct ServerSpec {
    pub settings: ServerSettings,
    pub router: RouterTable,
    /// For spans.
    pub client: &'static Client,
    pub admission: AdmissionTable,
    pub code: CodeTable,
    pub change_over: ChangeOverTable,
    pub clocks: ClockTable,
    pub log: LogTable,
    pub output: OutputTable,
    pub errors: OutputTable,
    pub is_probe: extern "C" fn(&RequestHead) -> bool,
}

pub struct Server {
    pub spec: &'static ServerSpec,
    pub router: Router,
    pub instances: Instances,
    pub phase: watch::Sender<Phase>,
    pub next_request: AtomicU64,
}

impl Server {
    pub fn next_request_id(&self) -> u64 {
        self.next_request.fetch_add(1, Ordering::Relaxed)
    }
}
