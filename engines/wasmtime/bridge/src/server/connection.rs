//! One client's connection, in HTTP/1.1 or cleartext HTTP/2.

use super::activity::{Activity, ConnectionEvent};
use super::exchange;
use super::socket::Socket;
use super::state::{Phase, Server};
use super::stream::Streams;
use futures::FutureExt;
use http::{Request, Version};
use hyper::body::Incoming;
use hyper_util::rt::TokioIo;
use hyper_util::server::conn::auto::Builder;
use std::convert::Infallible;
use std::future::poll_fn;
use std::net::SocketAddr;
use std::pin::pin;
use std::task::{Poll, ready};
use tokio::net::TcpStream;
use tokio::time::{Instant, sleep};

pub async fn serve(server: &'static Server, stream: TcpStream, peer: SocketAddr) {
    let (settings, activity) = (&server.spec.settings, Activity::new(&server.spec.clocks));
    let service = hyper::service::service_fn(|request: Request<Incoming>| {
        let http1 = request.version() < Version::HTTP_2;
        let flight = activity.begin(if http1 { ConnectionEvent::Http1Request } else { ConnectionEvent::Http2Request });
        exchange::respond(server, request, peer, flight).map(Ok::<_, Infallible>)
    });
    let mut builder = Builder::new(Streams(&server.spec.clocks));
    builder.http1().header_read_timeout(None).max_buf_size(settings.connection_buffer);
    builder
        .http2()
        .max_concurrent_streams(settings.http2_streams)
        .max_pending_accept_reset_streams(settings.http2_cancels as usize)
        .max_header_list_size(settings.connection_buffer as u32)
        .max_send_buf_size(settings.connection_buffer)
        .initial_stream_window_size(settings.http2_stream_window)
        .initial_connection_window_size(settings.http2_connection_window);
    let socket = Socket::new(stream, activity.clone());
    let mut connection = pin!(builder.serve_connection(TokioIo::new(socket.clone()), service));

    let mut phase = server.phase.subscribe();
    let mut timer = pin!(sleep(activity.check(false).wait.get()));
    loop {
        let is_closing = match *phase.borrow_and_update() {
            Phase::Serving => false,
            Phase::Closing => true,
            Phase::Ended => return,
        };
        if is_closing && activity.check(true).http2 {
            connection.as_mut().graceful_shutdown();
        }
        // The timer is put back only once it has fired, since moving it for every request would be costly.
        let finished = poll_fn(|cx| {
            while connection.as_mut().poll(cx).is_pending() {
                let patience = activity.check(is_closing);
                if patience.reads_ahead {
                    socket.read_ahead(cx);
                }
                if patience.expired || patience.busy && timer.is_elapsed() && socket.client_has_left() {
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
            _ = phase.changed() => {}
        }
    }
}
