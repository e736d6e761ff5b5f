//! One client's connection, in HTTP/1.1 or cleartext HTTP/2.

use super::activity::{Activity, ConnectionEvent};
use super::exchange;
use super::state::Server;
use http::header::CONNECTION;
use http::{HeaderValue, Request, Version};
use hyper::body::Incoming;
use hyper_util::rt::{TokioExecutor, TokioIo};
use hyper_util::server::conn::auto::Builder;
use std::convert::Infallible;
use std::future::poll_fn;
use std::io::{self, IoSlice};
use std::os::fd::{AsRawFd, RawFd};
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::TcpStream;
use tokio::time::{Instant, sleep};

pub async fn serve(server: &'static Server, stream: TcpStream) {
    let (settings, fd, activity) = (&server.spec.settings, stream.as_raw_fd(), Activity::new(&server.spec.clocks));
    let service = hyper::service::service_fn(|request: Request<Incoming>| {
        let http1 = request.version() < Version::HTTP_2;
        let flight = activity.begin_request(!http1);
        async move {
            let mut response = exchange::respond(server, request, flight).await;
            if http1 && *server.closing.borrow() {
                response.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
            }
            Ok::<_, Infallible>(response)
        }
    });
    let mut builder = Builder::new(TokioExecutor::new());
    builder.http1().header_read_timeout(None).max_buf_size(settings.connection_buffer);
    builder
        .http2()
        .max_concurrent_streams(settings.http2_streams)
        .max_send_buf_size(settings.connection_buffer)
        .initial_stream_window_size(settings.http2_stream_window)
        .initial_connection_window_size(settings.http2_connection_window);
    let socket = Socket { stream, activity: activity.clone(), fresh: true };
    let mut connection = pin!(builder.serve_connection(TokioIo::new(socket), service));

    let mut closing = server.closing.subscribe();
    let mut timer = pin!(sleep(activity.check(false).wait.get()));
    loop {
        let is_closing = *closing.borrow_and_update();
        if is_closing && activity.check(true).http2 {
            connection.as_mut().graceful_shutdown();
        }
        // The timer is put back only once it has fired, since moving it for every request would be costly.
        let finished = poll_fn(|cx| {
            while connection.as_mut().poll(cx).is_pending() {
                let patience = activity.check(is_closing);
                if patience.expired || patience.busy && timer.is_elapsed() && has_hung_up(fd) {
                    // An HTTP/2 client learns from GOAWAY which of its requests were never started.
                    connection.as_mut().graceful_shutdown();
                    _ = connection.as_mut().poll(cx);
                    break;
                }
                let wake = Instant::now() + patience.wait.get();
                if timer.is_elapsed() || wake < timer.deadline() {
                    timer.as_mut().reset(wake);
                }
                ready!(timer.as_mut().poll(cx));
            }
            Poll::Ready(())
        });
        tokio::select! {
            biased;
            () = finished => return,
            _ = closing.changed() => {}
        }
    }
}

/// hyper does not see the end of a connection behind a request body that the guest has not read.
fn has_hung_up(fd: RawFd) -> bool {
    let mut watched = libc::pollfd { fd, events: libc::POLLRDHUP, revents: 0 };
    // SAFETY: it points to one entry.
    unsafe { libc::poll(&mut watched, 1, 0) > 0 }
}

/// Reports the traffic on a stream.
struct Socket {
    stream: TcpStream,
    activity: Arc<Activity>,
    fresh: bool,
}

impl AsyncRead for Socket {
    fn poll_read(mut self: Pin<&mut Self>, cx: &mut Context<'_>, buffer: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        ready!(Pin::new(&mut self.stream).poll_read(cx, buffer))?;
        if std::mem::take(&mut self.fresh) && buffer.filled().starts_with(b"PRI * HTTP/2") {
            self.activity.note(ConnectionEvent::Http2Preface);
        }
        self.activity.note(ConnectionEvent::Read);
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
        let polled = Pin::new(&mut self.stream).poll_write_vectored(cx, pieces);
        self.activity.note(if polled.is_pending() { ConnectionEvent::WriteBlocked } else { ConnectionEvent::Written });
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
