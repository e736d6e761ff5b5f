//! An open connection. It has no task: whoever waits for a reply does its reading and writing. So a call changes no
//! thread, and Admission charges what a reply touches to the guest that asked for it.

use super::meter::Meter;
use futures::FutureExt;
use futures::future::{BoxFuture, Shared};
use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;
use tokio::task::unconstrained;
use tokio::time::timeout;
use wasmtime::format_err;
use wasmtime_wasi_http::Error;

/// A protocol's half of a link.
pub trait Protocol: Send + Sync + 'static {
    fn answers(&self) -> impl Future<Output = bool> + Send;

    /// Whether the session is now as good as new.
    fn reset(&self) -> impl Future<Output = bool> + Send;

    /// Stops what the server would go on doing after the connection has closed.
    fn cancellation(&self) -> BoxFuture<'static, ()>;
}

struct Driver(Shared<BoxFuture<'static, ()>>);

impl Driver {
    fn has_ended(&self) -> bool {
        unconstrained(self.0.clone()).now_or_never().is_some()
    }
}

impl Drop for Driver {
    /// Lets it say goodbye, without which the server would log an error.
    fn drop(&mut self) {
        self.has_ended();
    }
}

/// The client is dropped first, which tells the driver to end.
pub struct Link<P> {
    pub client: P,
    driver: Driver,
    pub meter: Arc<Meter>,
    /// The largest command or reply so far. The client's buffers never shrink.
    pub buffers: usize,
}

impl<P> Link<P> {
    pub fn new(client: P, driver: BoxFuture<'static, ()>, meter: Arc<Meter>) -> Self {
        Self { client, driver: Driver(driver.shared()), meter, buffers: 0 }
    }

    pub fn is_closed(&self) -> bool {
        self.driver.has_ended()
    }

    /// Runs `work` until it ends, or until the meter is short of so many bytes.
    pub async fn drive<T>(&self, mut work: Pin<&mut impl Future<Output = T>>) -> Result<T, usize> {
        let mut driver = None;
        let driving = poll_fn(|cx| {
            if let Poll::Ready(result) = work.as_mut().poll(cx) {
                return Poll::Ready(Ok(result));
            }
            // Its end fails the work.
            _ = driver.get_or_insert_with(|| self.driver.0.clone().fuse()).poll_unpin(cx);
            match work.as_mut().poll(cx) {
                Poll::Ready(result) => Poll::Ready(Ok(result)),
                Poll::Pending => self.meter.shortage().map_or(Poll::Pending, |needed| Poll::Ready(Err(needed))),
            }
        });
        driving.await
    }

    /// For the host's own commands, whose replies are small.
    pub async fn confirm(&self, patience: Duration, work: impl Future<Output = bool>) -> bool {
        timeout(patience, self.drive(pin!(work))).await == Ok(Ok(true))
    }
}

pub fn dial_error(error: Error) -> wasmtime::Error {
    match error {
        Error::HttpRequestDenied => format_err!("the network policy of the node or the pod forbids the connection"),
        error => format_err!("{error}"),
    }
}
