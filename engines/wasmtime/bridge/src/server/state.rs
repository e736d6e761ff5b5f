//! What all of a server's connections share.

use super::activity::ClockTable;
use super::instances::Instances;
use crate::admission::AdmissionTable;
use crate::ffi::{Milliseconds, Text};
use std::sync::atomic::AtomicU64;
use tokio::sync::watch;

#[repr(C)]
#[derive(Clone, Copy)]
pub struct ServerSettings {
    pub threads: u32,
    /// For name lookups.
    pub blocking_threads: u32,
    pub connections: u32,
    /// For each direction, or HTTP/2 stream. An HTTP/1.1 head must fit.
    pub connection_buffer: usize,
    pub http2_streams: u32,
    pub http2_stream_window: u32,
    pub http2_connection_window: u32,
    /// How long a guest may go on once its response is delivered.
    pub afterwork: Milliseconds,
    pub time_slice: Milliseconds,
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

#[repr(C)]
#[derive(Clone, Copy)]
pub struct ServerSpec {
    pub settings: ServerSettings,
    pub admission: AdmissionTable,
    pub clocks: ClockTable,
    pub report: extern "C" fn(&Failure),
}

pub struct Server {
    pub spec: &'static ServerSpec,
    pub instances: Instances,
    /// Asks connections to end as soon as they can without losing a request.
    pub closing: watch::Sender<bool>,
    pub next_request: AtomicU64,
}
