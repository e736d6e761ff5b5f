//! A stream that stops reading while a reply needs more memory than it has been allowed. The clients' own buffers have
//! no limit.

use crate::outgoing::Stream;
use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::task::{Context, Poll, ready};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, ReadBuf};

/// The most that is read without a pause, in which Admission measures and other requests run.
const STRETCH: usize = 128 << 10;

/// Given what the reply that is arriving needed before these bytes, says what it needs now.
pub type Scale = Box<dyn FnMut(usize, &[u8]) -> usize + Send>;

pub struct Meter {
    allowance: usize,
    needed: AtomicUsize,
    allowed: AtomicUsize,
}

impl Meter {
    /// What is needed, if reading has stopped for want of it. Nothing is woken by `allow`, so poll the stream again.
    pub fn shortage(&self) -> Option<usize> {
        Some(self.needed.load(Relaxed)).filter(|&needed| needed > self.allowed.load(Relaxed))
    }

    pub fn allow(&self, size: usize) {
        self.allowed.fetch_max(size, Relaxed);
    }

    pub fn end_reply(&self) {
        self.needed.store(0, Relaxed);
    }

    pub fn end_lease(&self) {
        self.end_reply();
        self.allowed.store(self.allowance, Relaxed);
    }
}

pub struct Metered {
    stream: Box<dyn Stream>,
    scale: Scale,
    pub meter: Arc<Meter>,
    left_of_stretch: usize,
}

impl Metered {
    pub fn new(stream: Box<dyn Stream>, allowance: usize, scale: Scale) -> Self {
        let meter = Arc::new(Meter { allowance, needed: 0.into(), allowed: allowance.into() });
        Self { stream, scale, meter, left_of_stretch: STRETCH }
    }
}

impl AsyncRead for Metered {
    fn poll_read(mut self: Pin<&mut Self>, cx: &mut Context<'_>, buffer: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        let Self { stream, scale, meter, left_of_stretch } = &mut *self;
        if meter.shortage().is_some() {
            return Poll::Pending;
        }
        if *left_of_stretch == 0 {
            *left_of_stretch = STRETCH;
            cx.waker().wake_by_ref();
            return Poll::Pending;
        }
        let start = buffer.filled().len();
        ready!(Pin::new(&mut stream.take(*left_of_stretch as u64)).poll_read(cx, buffer))?;
        let bytes = &buffer.filled()[start..];
        *left_of_stretch -= bytes.len();
        meter.needed.store(scale(meter.needed.load(Relaxed), bytes), Relaxed);
        Poll::Ready(Ok(()))
    }
}

impl AsyncWrite for Metered {
    fn poll_write(mut self: Pin<&mut Self>, cx: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.stream).poll_write(cx, bytes)
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(cx)
    }
}
