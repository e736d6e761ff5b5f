//! One stream of an HTTP/2 connection. It has a clock of its own, and is reset alone when its client stalls.

use super::activity::{Activity, ClockTable, ConnectionEvent};
use bytes::{Buf, Bytes};
use futures::task::AtomicWaker;
use hyper::body::{Body, Frame, Incoming};
use std::pin::Pin;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock};
use std::task::{Context, Poll};
use wasmtime_wasi_http::Error;

/// hyper takes a piece of any size, and forgets a stream whose last piece it has taken. So a body goes on only when no
/// more than one frame of it is unsent.
const FRAME: usize = 16 << 10;

tokio::task_local!(static CURRENT: Arc<Stream>);

/// Gives each stream its task.
#[derive(Clone, Copy)]
pub struct Streams(pub &'static ClockTable);

impl<F: Future<Output = ()> + Send + 'static> hyper::rt::Executor<F> for Streams {
    fn execute(&self, exchange: F) {
        let activity = Activity::new(self.0);
        activity.note(ConnectionEvent::Http2Request);
        let stream =
            Arc::new(Stream { activity, inlet: OnceLock::new(), unsent: 0.into(), writer: AtomicWaker::new() });
        let exchange = Box::pin(CURRENT.scope(stream.clone(), exchange));
        tokio::spawn(async move {
            // hyper resets a stream once both of its halves are dropped.
            tokio::select! {
                biased;
                () = exchange => {}
                () = stream.activity.expiry() => stream.inlet.get().into_iter().for_each(|inlet| inlet.cut()),
            }
        });
    }
}

pub struct Stream {
    activity: Arc<Activity>,
    inlet: OnceLock<Arc<Inlet>>,
    unsent: AtomicUsize,
    writer: AtomicWaker,
}

impl Stream {
    /// That of this task's request. HTTP/1 has none.
    pub fn current() -> Option<Arc<Self>> {
        CURRENT.try_with(Arc::clone).ok()
    }

    pub fn activity(&self) -> &Arc<Activity> {
        &self.activity
    }

    pub fn has_caught_up(&self) -> bool {
        self.unsent.load(Ordering::Acquire) <= FRAME
    }

    pub fn poll_caught_up(&self, cx: &Context<'_>) -> Poll<()> {
        if !self.has_caught_up() {
            self.writer.register(cx.waker());
        }
        if self.has_caught_up() { Poll::Ready(()) } else { Poll::Pending }
    }

    fn release(&self, bytes: usize) {
        if self.unsent.fetch_sub(bytes, Ordering::AcqRel) - bytes <= FRAME {
            self.writer.wake();
        }
    }
}

/// Bytes of a response. Those of a stream tell it when they are sent.
pub struct Piece {
    bytes: Bytes,
    stream: Option<Arc<Stream>>,
}

impl Piece {
    pub fn new(bytes: Bytes, stream: Option<Arc<Stream>>) -> Self {
        if let Some(stream) = &stream {
            stream.unsent.fetch_add(bytes.len(), Ordering::AcqRel);
        }
        Self { bytes, stream }
    }
}

impl Buf for Piece {
    fn remaining(&self) -> usize {
        self.bytes.len()
    }

    fn chunk(&self) -> &[u8] {
        &self.bytes
    }

    fn advance(&mut self, count: usize) {
        self.bytes.advance(count);
        if let Some(stream) = &self.stream {
            stream.activity.note(ConnectionEvent::BodyTaken);
            stream.release(count);
        }
    }
}

impl Drop for Piece {
    fn drop(&mut self) {
        if let Some(stream) = self.stream.as_ref().filter(|_| !self.bytes.is_empty()) {
            stream.release(self.bytes.len());
        }
    }
}

/// A request's body, which its stream can take away from the guest.
pub struct Inlet {
    body: Mutex<Option<Incoming>>,
    reader: AtomicWaker,
}

impl Inlet {
    pub fn new(body: Incoming, stream: Option<&Stream>) -> Arc<Self> {
        let inlet = Arc::new(Self { body: Mutex::new(Some(body)), reader: AtomicWaker::new() });
        if let Some(stream) = stream {
            _ = stream.inlet.set(inlet.clone());
        }
        inlet
    }

    pub fn body(&self) -> MutexGuard<'_, Option<Incoming>> {
        self.body.lock().expect("a panic aborts")
    }

    pub fn poll_frame(&self, cx: &mut Context<'_>) -> Poll<Option<Result<Frame<Bytes>, Error>>> {
        self.reader.register(cx.waker());
        match &mut *self.body() {
            Some(body) => Pin::new(body).poll_frame(cx).map_err(Error::from),
            None => Poll::Ready(Some(Err(Error::ConnectionReadTimeout))),
        }
    }

    fn cut(&self) {
        self.body().take();
        self.reader.wake();
    }
}
