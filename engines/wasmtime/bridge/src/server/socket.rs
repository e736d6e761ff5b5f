//! A connection's socket, which reports its traffic and can find out whether its client is still there.

use super::activity::{Activity, ConnectionEvent};
use bytes::{Buf, Bytes};
use std::collections::VecDeque;
use std::io::{self, IoSlice};
use std::os::fd::AsRawFd;
use std::pin::Pin;
use std::sync::{Arc, Mutex, MutexGuard};
use std::task::{Context, Poll, ready};
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::TcpStream;

const PIECE: usize = 64 << 10;

/// hyper has one handle, and the task that polls hyper another.
#[derive(Clone)]
pub struct Socket(Arc<Mutex<Shared>>);

struct Shared {
    stream: TcpStream,
    activity: Arc<Activity>,
    /// What was read before hyper asked for it.
    ahead: VecDeque<Bytes>,
    ahead_size: usize,
}

impl Socket {
    pub fn new(stream: TcpStream, activity: Arc<Activity>) -> Self {
        Self(Arc::new(Mutex::new(Shared { stream, activity, ahead: VecDeque::new(), ahead_size: 0 })))
    }

    fn shared(&self) -> MutexGuard<'_, Shared> {
        self.0.lock().expect("a panic aborts")
    }

    /// hyper does not see the end of a connection behind a request body that the guest has not read.
    pub fn client_has_left(&self) -> bool {
        let mut watched = libc::pollfd { fd: self.shared().stream.as_raw_fd(), events: libc::POLLRDHUP, revents: 0 };
        // SAFETY: it points to one entry.
        unsafe { libc::poll(&mut watched, 1, 0) > 0 }
    }

    /// Behind a full window not even the kernel hears of the end, so this takes a piece out, if there is room for it.
    pub fn read_ahead(&self, cx: &mut Context<'_>) {
        let shared = &mut *self.shared();
        if shared.stream.poll_read_ready(cx).is_pending() || !shared.activity.hold_ahead(shared.ahead_size + PIECE) {
            return;
        }
        let mut piece = Vec::with_capacity(PIECE);
        let read = shared.stream.try_read_buf(&mut piece);
        if !piece.is_empty() {
            piece.shrink_to_fit();
            shared.ahead_size += piece.len();
            shared.ahead.push_back(piece.into());
        }
        shared.activity.hold_ahead(shared.ahead_size);
        // Until the socket ends, come back for more. hyper may also want what was taken.
        if read.map_or_else(|error| error.kind() == io::ErrorKind::WouldBlock, |size| size > 0) {
            cx.waker().wake_by_ref();
        }
    }
}

impl AsyncRead for Socket {
    fn poll_read(self: Pin<&mut Self>, cx: &mut Context<'_>, buffer: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        let shared = &mut *self.shared();
        let before = buffer.filled().len();
        if let Some(piece) = shared.ahead.front_mut() {
            let size = piece.len().min(buffer.remaining());
            buffer.put_slice(&piece[..size]);
            piece.advance(size);
            shared.ahead.pop_front_if(|piece| piece.is_empty());
            shared.ahead_size -= size;
            shared.activity.hold_ahead(shared.ahead_size);
        } else {
            ready!(Pin::new(&mut shared.stream).poll_read(cx, buffer))?;
        }
        shared.activity.receive(&buffer.filled()[before..]);
        Poll::Ready(Ok(()))
    }
}

impl AsyncWrite for Socket {
    fn poll_write(self: Pin<&mut Self>, cx: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(cx, &[IoSlice::new(bytes)])
    }

    fn poll_write_vectored(self: Pin<&mut Self>, cx: &mut Context<'_>, pieces: &[IoSlice]) -> Poll<io::Result<usize>> {
        let mut shared = self.shared();
        let polled = Pin::new(&mut shared.stream).poll_write_vectored(cx, pieces);
        let event = if polled.is_pending() { ConnectionEvent::WriteBlocked } else { ConnectionEvent::Written };
        shared.activity.note(event);
        polled
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.shared().stream).poll_shutdown(cx)
    }
}
