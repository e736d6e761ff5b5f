//! A guest's stdout and stderr. Rust's own stdout keeps an unfinished line in a buffer, which a signal or a trap would
//! lose, and splits a write at its last newline.

use crate::ffi::{Object, Text};
use crate::files::Errno;
use bytes::Bytes;
use std::fs::File;
use std::future::poll_fn;
use std::io::{self, Write};
use std::mem::ManuallyDrop;
use std::os::fd::{FromRawFd, RawFd};
use std::pin::Pin;
use std::sync::OnceLock;
use std::task::{Context, Poll, ready};
use std::time::Duration;
use tokio::io::unix::AsyncFd;
use tokio::io::{AsyncWrite, Interest};
use tokio::runtime::Runtime;
use tokio::sync::Notify;
use tokio::sync::futures::Notified;
use wasmtime_wasi::cli::{IsTerminal, StdoutStream};
use wasmtime_wasi::p2::{OutputStream, Pollable, StreamError, StreamResult};

/// The most that one write takes.
const PERMIT: usize = 64 << 10;
/// A pipe that has lost its reader stays ready, although another may come.
const BROKEN_PIPE_INTERVAL: Duration = Duration::from_millis(200);

/// The table of OutputBuffer.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct OutputTable {
    object: Object,
    write: extern "C" fn(Object, Text) -> Errno,
    has_room: extern "C" fn(Object) -> bool,
    flush: extern "C" fn(Object) -> bool,
}

impl OutputTable {
    /// Whether nothing is left.
    pub fn flush(&self) -> bool {
        (self.flush)(self.object)
    }
}

struct Channel {
    fd: RawFd,
    /// A command has none, and may block its thread.
    buffer: OnceLock<OutputTable>,
    flushed: Notify,
}

static STDOUT: Channel = Channel { fd: 1, buffer: OnceLock::new(), flushed: Notify::const_new() };
static STDERR: Channel = Channel { fd: 2, buffer: OnceLock::new(), flushed: Notify::const_new() };

/// From now on, a reader that stalls holds up only the guests that write.
pub fn buffer(runtime: &Runtime, stdout: OutputTable, stderr: OutputTable) {
    for (channel, buffer) in [(&STDOUT, stdout), (&STDERR, stderr)] {
        runtime.spawn(pump(channel, channel.buffer.get_or_init(|| buffer)));
    }
}

async fn pump(channel: &'static Channel, buffer: &'static OutputTable) {
    // SAFETY: the standard descriptors stay open. What cannot be watched, such as a file, is always ready.
    let Ok(fd) = (unsafe { AsyncFd::register_with_interest(channel.fd, Interest::WRITABLE) }) else { return };
    while let Ok(mut readiness) = fd.writable().await {
        buffer.flush();
        channel.flushed.notify_waiters();
        if readiness.ready().is_write_closed() {
            tokio::time::sleep(BROKEN_PIPE_INTERVAL).await;
        }
        readiness.clear_ready();
    }
}

pub struct Output {
    channel: &'static Channel,
    /// There was room for the next write, whatever other guests have written since.
    permitted: bool,
    flush: Option<Pin<Box<Notified<'static>>>>,
}

impl Output {
    pub fn stdout() -> Self {
        Self::to(&STDOUT)
    }

    pub fn stderr() -> Self {
        Self::to(&STDERR)
    }

    fn to(channel: &'static Channel) -> Self {
        Self { channel, permitted: false, flush: None }
    }

    fn file(&self) -> ManuallyDrop<File> {
        // SAFETY: the standard descriptors stay open, and this never closes them.
        ManuallyDrop::new(unsafe { File::from_raw_fd(self.channel.fd) })
    }

    fn is_permitted(&mut self) -> bool {
        self.permitted = self.permitted || self.channel.buffer.get().is_none_or(|table| (table.has_room)(table.object));
        self.permitted
    }

    fn poll_permit(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        // The room is looked at once more after the wait has begun, so no flush is missed.
        while !self.is_permitted() {
            match &mut self.flush {
                None => self.flush = Some(Box::pin(self.channel.flushed.notified())),
                Some(flush) => {
                    ready!(flush.as_mut().poll(cx));
                    self.flush = None;
                }
            }
        }
        Poll::Ready(())
    }

    fn write_all(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.permitted = false;
        match self.channel.buffer.get() {
            Some(table) => (table.write)(table.object, bytes.into()).into_result(),
            None => self.file().write_all(bytes),
        }
    }
}

impl IsTerminal for Output {
    fn is_terminal(&self) -> bool {
        io::IsTerminal::is_terminal(&*self.file())
    }
}

impl StdoutStream for Output {
    fn p2_stream(&self) -> Box<dyn OutputStream> {
        Box::new(Self::to(self.channel))
    }

    fn async_stream(&self) -> Box<dyn AsyncWrite + Send + Sync> {
        Box::new(Self::to(self.channel))
    }
}

#[wasmtime_wasi::async_trait]
impl Pollable for Output {
    async fn ready(&mut self) {
        poll_fn(|cx| self.poll_permit(cx)).await;
    }
}

impl OutputStream for Output {
    fn write(&mut self, bytes: Bytes) -> StreamResult<()> {
        self.write_all(&bytes).map_err(|error| match error.kind() {
            io::ErrorKind::BrokenPipe => StreamError::Closed,
            _ => StreamError::LastOperationFailed(error.into()),
        })
    }

    fn flush(&mut self) -> StreamResult<()> {
        Ok(())
    }

    fn check_write(&mut self) -> StreamResult<usize> {
        Ok(if self.is_permitted() { PERMIT } else { 0 })
    }
}

impl AsyncWrite for Output {
    fn poll_write(mut self: Pin<&mut Self>, cx: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        ready!(self.poll_permit(cx));
        let bytes = &bytes[..bytes.len().min(PERMIT)];
        Poll::Ready(self.write_all(bytes).map(|()| bytes.len()))
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }
}
