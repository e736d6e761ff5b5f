//! The table of ConnectionPool, and hyper's connections under its numbers. Each has a task of its own, so it outlives
//! the instance that made it.

use super::bodies::{Progress, Upload};
use super::call::Call;
use super::dial::Dialled;
use crate::ffi::{Address, Milliseconds, Object, Sink};
use futures::FutureExt;
use futures::future::Either;
use http::{Request, Response};
use hyper::body::Incoming;
use hyper::client::conn::{TrySendError, http1, http2};
use hyper_util::rt::{TokioExecutor, TokioIo};
use std::collections::BTreeMap;
use std::future::poll_fn;
use std::pin::pin;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll};
use std::time::Duration;
use tokio::time::{sleep, timeout};
use wasmtime_wasi::runtime::{AbortOnDropJoinHandle, spawn};

/// How long an HTTP/1 connection may take to be done with the request before. Its task needs only a turn for that,
/// unless the server has stopped in the middle.
const HANDOVER: Duration = Duration::from_millis(100);

/// Calls are serialised. The sinks receive the connections to close.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct PoolTable {
    object: Object,
    /// Zero for none.
    take: extern "C" fn(Object, call: Object) -> u64,
    add: extern "C" fn(Object, call: Object, peer: Address, multiplexed: bool) -> u64,
    release: extern "C" fn(Object, id: u64, reusable: bool, Sink<u64>),
    limit_streams: extern "C" fn(Object, id: u64, streams: usize, Sink<u64>),
    expire: extern "C" fn(Object, id: u64, Sink<u64>) -> Milliseconds,
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct ClientBuffers {
    /// For each direction, and so the most for a response's head.
    size: u32,
    stream_window: u32,
    connection_window: u32,
}

enum Sender {
    Http1(Mutex<http1::SendRequest<Upload>>),
    Http2(http2::SendRequest<Upload>),
}

struct Connection {
    sender: Sender,
    _driver: AbortOnDropJoinHandle<()>,
}

pub struct ConnectionPool {
    table: PoolTable,
    buffers: ClientBuffers,
    connections: Mutex<BTreeMap<u64, Arc<Connection>>>,
}

impl ConnectionPool {
    pub fn new(table: PoolTable, buffers: ClientBuffers) -> Self {
        Self { table, buffers, connections: Mutex::default() }
    }

    pub fn take(&'static self, call: &Call) -> Option<Lease> {
        let connections = self.connections.lock().unwrap();
        let id = (self.table.take)(self.table.object, call.object);
        Some(Lease { connection: connections.get(&id)?.clone(), pool: self, id, reusable: false, upload: None })
    }

    pub async fn add(&'static self, call: &Call, dialled: Dialled) -> hyper::Result<Lease> {
        let ClientBuffers { size, stream_window, connection_window } = self.buffers;
        let stream = TokioIo::new(dialled.stream);
        let (sender, protocol) = if dialled.http2 {
            let mut builder = http2::Builder::new(TokioExecutor::new());
            builder.initial_stream_window_size(stream_window).initial_connection_window_size(connection_window);
            builder.max_send_buf_size(size as usize).max_header_list_size(size);
            let (sender, protocol) = builder.handshake(stream).await?;
            (Sender::Http2(sender), Either::Right(Box::new(protocol)))
        } else {
            let (sender, protocol) = http1::Builder::new().max_buf_size(size as usize).handshake(stream).await?;
            (Sender::Http1(sender.into()), Either::Left(Box::new(protocol)))
        };

        let mut connections = self.connections.lock().unwrap();
        let id = (self.table.add)(self.table.object, call.object, dialled.peer.into(), dialled.http2);
        let driver = match protocol {
            Either::Left(mut protocol) => spawn(self.drive(id, move |cx| protocol.poll_unpin(cx))),
            Either::Right(mut protocol) => spawn(self.drive(id, move |cx| {
                self.limit_streams(id, protocol.current_max_send_streams());
                protocol.poll_unpin(cx)
            })),
        };
        let connection = Arc::new(Connection { sender, _driver: driver });
        connections.insert(id, connection.clone());
        Ok(Lease { pool: self, id, connection, reusable: false, upload: None })
    }

    /// A connection's error reaches the requests that it concerns.
    async fn drive(&self, id: u64, poll: impl FnMut(&mut Context<'_>) -> Poll<hyper::Result<()>>) {
        let expiry = pin!(async {
            loop {
                sleep(self.decide(|closed| (self.table.expire)(self.table.object, id, closed)).get()).await;
            }
        });
        futures::future::select(pin!(poll_fn(poll)), expiry).await;
        self.limit_streams(id, 0);
    }

    fn limit_streams(&self, id: u64, streams: usize) {
        self.decide(|closed| (self.table.limit_streams)(self.table.object, id, streams, closed));
    }

    fn decide<R>(&self, ask: impl FnOnce(Sink<u64>) -> R) -> R {
        // They are dropped after the lock, since their tasks may hold leases.
        let mut closed = Vec::new();
        let mut connections = self.connections.lock().unwrap();
        Sink::lend(&mut |id| closed.push(connections.remove(&id)), ask)
    }
}

/// One request's use of a connection.
pub struct Lease {
    pool: &'static ConnectionPool,
    id: u64,
    connection: Arc<Connection>,
    /// A connection that gave no response may be dead, and is not used again.
    reusable: bool,
    upload: Option<Progress>,
}

impl Lease {
    pub fn is_multiplexed(&self) -> bool {
        matches!(self.connection.sender, Sender::Http2(_))
    }

    /// hyper hands the request back if none of it has left.
    pub async fn send(
        &mut self,
        request: Request<Upload>,
        upload: Option<Progress>,
    ) -> Result<Response<Incoming>, TrySendError<Request<Upload>>> {
        let response = match &self.connection.sender {
            Sender::Http1(sender) => {
                _ = timeout(HANDOVER, poll_fn(|cx| sender.lock().unwrap().poll_ready(cx))).await;
                self.upload = upload;
                let sending = sender.lock().unwrap().try_send_request(request);
                sending.await?
            }
            Sender::Http2(sender) => sender.clone().try_send_request(request).await?,
        };
        self.reusable = true;
        Ok(response)
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        // In HTTP/1, nothing can follow half a request.
        let reusable = self.reusable && self.upload.as_ref().is_none_or(|whole| *whole.borrow());
        let table = &self.pool.table;
        self.pool.decide(|closed| (table.release)(table.object, self.id, reusable, closed));
    }
}
