//! A connection's socket, which reports its traffic and can find out whether its client is still there.

use super::activity::{Activity, ConnectionEvent};
use std::io::{self, IoSlice};
use std::os::fd::AsRawFd;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::task::{Context, Poll, ready};
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::TcpStream;

/// How every response of HTTP/1 starts.
const RESPONSE_START: &[u8] = b"HTTP/1.";

pub struct Socket {
    stream: TcpStream,
    lookout: Arc<Lookout>,
}

impl Socket {
    pub fn new(stream: TcpStream, activity: Arc<Activity>) -> (Self, Arc<Lookout>) {
        let lookout = Arc::new(Lookout { fd: stream.as_raw_fd(), activity, sent_ahead: 0.into() });
        (Self { stream, lookout: lookout.clone() }, lookout)
    }
}

/// hyper does not see the end of a connection behind a request body that the guest has not read.
pub struct Lookout {
    fd: libc::c_int,
    activity: Arc<Activity>,
    /// How much of the next response was sent ahead of it.
    sent_ahead: AtomicUsize,
}

impl Lookout {
    /// Ask only while the socket lives.
    pub fn client_has_left(&self) -> bool {
        self.sound();
        let mut watched = libc::pollfd { fd: self.fd, events: libc::POLLRDHUP, revents: 0 };
        // SAFETY: it points to one entry.
        unsafe { libc::poll(&mut watched, 1, 0) > 0 }
    }

    /// Behind a full window, not even the kernel hears of the end. But a closed socket answers any byte with a reset, so
    /// this sends the response's next byte early.
    fn sound(&self) {
        let Some(next) = RESPONSE_START.get(self.sent_ahead.load(Relaxed)) else { return };
        let mut unread: libc::c_int = 0;
        // SAFETY: each call gets a pointer to the one value that it uses.
        let sent = unsafe {
            libc::ioctl(self.fd, libc::FIONREAD, &mut unread) == 0
                && self.activity.should_sound(unread as usize)
                && libc::send(self.fd, std::ptr::from_ref(next).cast(), 1, libc::MSG_NOSIGNAL) == 1
        };
        self.sent_ahead.fetch_add(sent.into(), Relaxed);
    }

    /// Counts off what hyper need not send, of `size` bytes.
    fn skip(&self, size: usize) -> usize {
        let ahead = self.sent_ahead.load(Relaxed);
        self.sent_ahead.store(ahead.saturating_sub(size), Relaxed);
        ahead.min(size)
    }
}

impl AsyncRead for Socket {
    fn poll_read(mut self: Pin<&mut Self>, cx: &mut Context<'_>, buffer: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        let before = buffer.filled().len();
        ready!(Pin::new(&mut self.stream).poll_read(cx, buffer))?;
        self.lookout.activity.receive(&buffer.filled()[before..]);
        Poll::Ready(Ok(()))
    }
}

impl AsyncWrite for Socket {
    fn poll_write(self: Pin<&mut Self>, cx: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(cx, &[IoSlice::new(bytes)])
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        pieces: &[IoSlice],
    ) -> Poll<io::Result<usize>> {
        if let skipped @ 1.. = self.lookout.skip(pieces.iter().map(|piece| piece.len()).sum()) {
            return Poll::Ready(Ok(skipped));
        }
        let polled = Pin::new(&mut self.stream).poll_write_vectored(cx, pieces);
        let event = if polled.is_pending() { ConnectionEvent::WriteBlocked } else { ConnectionEvent::Written };
        self.lookout.activity.note(event);
        polled
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(cx)
    }
}
