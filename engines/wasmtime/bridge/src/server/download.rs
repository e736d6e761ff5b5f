//! A response's body, on its way from the guest to the client.

use super::activity::{InFlight, Stall};
use super::state::{Phase, Server};
use super::stream::{Piece, Stream};
use crate::admission::Turn;
use crate::telemetry::{Mishap, Witness};
use futures::channel::oneshot;
use http::header::CONTENT_LENGTH;
use http::{Response, StatusCode};
use hyper::body::{Body, Frame, SizeHint};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use wasmtime_wasi_http::{Error, WasiBody};

/// Who hears how the body ended.
pub struct Delivery {
    pub server: &'static Server,
    pub witness: Witness,
    pub turn: Option<Arc<Turn>>,
    pub _ended: oneshot::Sender<()>,
}

impl Delivery {
    fn break_off(&self) {
        if *self.server.phase.borrow() == Phase::Ended {
            self.witness.note(Mishap::Drain);
        } else if let Some(turn) = &self.turn {
            turn.abandon();
        }
    }
}

pub struct Download {
    body: WasiBody,
    /// hyper drops a body without reading its end once the declared length is sent.
    remaining: Option<u64>,
    stall: Stall,
    stream: Option<Arc<Stream>>,
    _flight: InFlight,
    delivery: Delivery,
}

impl Download {
    pub fn of(
        response: Response<WasiBody>,
        is_head: bool,
        delivery: Delivery,
        flight: InFlight,
        stream: Option<Arc<Stream>>,
    ) -> Response<Self> {
        let remaining = if is_head || matches!(response.status(), StatusCode::NO_CONTENT | StatusCode::NOT_MODIFIED) {
            Some(0)
        } else {
            response.headers().get(CONTENT_LENGTH).and_then(|length| length.to_str().ok()?.parse().ok())
        };
        let stall = Stall::new(stream.as_deref().map_or(flight.activity(), Stream::activity));
        response.map(|body| Self { body, remaining, stall, stream, _flight: flight, delivery })
    }
}

impl Body for Download {
    type Data = Piece;
    type Error = Error;

    fn poll_frame(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Result<Frame<Piece>, Error>>> {
        if let Some(stream) = &self.stream {
            ready!(stream.poll_caught_up(cx));
        }
        self.stall.set(false);
        let frame = ready!(Pin::new(&mut self.body).poll_frame(cx));
        // Until hyper asks for more, it is the client who holds things up.
        self.stall.set(true);
        self.remaining = match frame.as_ref().and_then(|frame| frame.as_ref().ok()?.data_ref()) {
            Some(data) => self.remaining.map(|bytes| bytes.saturating_sub(data.len() as u64)),
            None => Some(0),
        };
        Poll::Ready(frame.map(|frame| Ok(frame?.map_data(|bytes| Piece::new(bytes, self.stream.clone())))))
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream() && self.stream.as_deref().is_none_or(Stream::has_caught_up)
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}

impl Drop for Download {
    fn drop(&mut self) {
        if self.remaining != Some(0) && !self.body.is_end_stream() {
            self.delivery.break_off();
        }
    }
}
