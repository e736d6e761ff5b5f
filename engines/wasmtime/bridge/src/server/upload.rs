//! A request's body, on its way from the client to the guest.

use super::activity::{Activity, ConnectionEvent, InFlight, Stall};
use super::state::Server;
use super::stream::{Inlet, Stream};
use bytes::Bytes;
use futures::channel::oneshot;
use http::Request;
use http::header::EXPECT;
use http_body_util::BodyExt;
use hyper::body::{Body, Frame, Incoming, SizeHint};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use tokio::time::timeout;
use wasmtime_wasi_http::{Error, WasiBody};

/// The `100 Continue` that a client has asked for, and that hyper sends when the body is first read. Drop this once
/// the request has its answer.
pub struct Invitation(oneshot::Sender<()>);

impl Invitation {
    pub fn is_unsent(&self) -> bool {
        !self.0.is_canceled()
    }
}

pub fn receive(
    server: &'static Server,
    request: Request<Incoming>,
    flight: &InFlight,
    stream: Option<&Stream>,
) -> (Request<WasiBody>, Option<Invitation>) {
    if request.body().is_end_stream() {
        return (request.map(|_| WasiBody::default()), None);
    }
    let (invitation, answered) = request.headers().contains_key(EXPECT).then(oneshot::channel).unzip();
    let request = request.map(|body| {
        let inlet = Inlet::new(body, stream);
        let stall = Stall::new(stream.map_or(flight.activity(), Stream::activity));
        Upload { server, inlet, stall, connection: flight.activity().clone(), answered, ended: false }.boxed_unsync()
    });
    (request, invitation.map(Invitation))
}

struct Upload {
    server: &'static Server,
    inlet: Arc<Inlet>,
    stall: Stall,
    connection: Arc<Activity>,
    /// The other end of an invitation that is not sent yet.
    answered: Option<oneshot::Receiver<()>>,
    ended: bool,
}

impl Body for Upload {
    type Data = Bytes;
    type Error = Error;

    fn poll_frame(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Result<Frame<Bytes>, Error>>> {
        self.answered = None;
        let polled = self.inlet.poll_frame(cx);
        self.stall.set(polled.is_pending());
        self.ended = matches!(polled, Poll::Ready(None | Some(Err(_))));
        polled
    }

    fn is_end_stream(&self) -> bool {
        self.inlet.body().as_ref().is_some_and(Incoming::is_end_stream)
    }

    fn size_hint(&self) -> SizeHint {
        self.inlet.body().as_ref().map(Incoming::size_hint).unwrap_or_default()
    }
}

impl Drop for Upload {
    /// Closing on a body that is still coming would reset the client, which then loses its answer. So the rest is read
    /// and thrown away, for a while.
    fn drop(&mut self) {
        let unread = self.inlet.body().take().filter(|body| !self.ended && !body.is_end_stream());
        let Some(mut body) = unread else { return };
        let (settings, answered) = (&self.server.spec.settings, self.answered.take());
        let flight = self.connection.begin(ConnectionEvent::Discarding);
        tokio::spawn(async move {
            if let Some(answered) = answered {
                _ = answered.await;
            }
            let discard =
                async { while let Ok(Some(Ok(_))) = timeout(settings.discard_pause.get(), body.frame()).await {} };
            _ = timeout(settings.discard_timeout.get(), discard).await;
            drop(flight);
        });
    }
}
