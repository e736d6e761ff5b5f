//! The bodies of an outgoing request and of its response.

use bytes::Bytes;
use http::{HeaderMap, header::CONTENT_LENGTH};
use hyper::body::{Body, Frame, Incoming, SizeHint};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::Duration;
use tokio::sync::watch;
use tokio::time::{Sleep, sleep};
use wasmtime_wasi_http::{Error, WasiBody};

/// Keeps a connection from other requests, and from being closed.
type Hold = Option<Arc<dyn Send + Sync>>;
type Next = Poll<Option<Result<Frame<Bytes>, Error>>>;

/// Changes with each piece of an upload that leaves, and says whether all has.
pub type Progress = watch::Receiver<bool>;

/// The default is no body.
#[derive(Default)]
pub struct Upload {
    source: Option<(WasiBody, watch::Sender<bool>)>,
    /// Of a known length. hyper does not ask for the end of such a body.
    left: Option<u64>,
}

impl Upload {
    pub fn new(body: WasiBody, headers: &HeaderMap) -> (Self, Progress) {
        let stated = headers.get(CONTENT_LENGTH).and_then(|length| length.to_str().ok()?.parse().ok());
        let left = stated.or(body.size_hint().exact());
        let (announcer, progress) = watch::channel(left == Some(0));
        (Self { source: Some((body, announcer)), left }, progress)
    }
}

impl Body for Upload {
    type Data = Bytes;
    type Error = Error;

    fn poll_frame(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Next {
        let Self { source: Some((body, announcer)), left } = &mut *self else { return Poll::Ready(None) };
        let frame = ready!(Pin::new(body).poll_frame(cx));
        announcer.send_replace(match &frame {
            Some(Ok(frame)) => frame.data_ref().is_none_or(|piece| {
                *left = left.map(|left| left.saturating_sub(piece.len() as u64));
                *left == Some(0)
            }),
            Some(Err(_)) => false,
            None => true,
        });
        Poll::Ready(frame)
    }

    fn is_end_stream(&self) -> bool {
        self.source.is_none()
    }

    fn size_hint(&self) -> SizeHint {
        self.source.as_ref().map_or(SizeHint::with_exact(0), |(body, _)| body.size_hint())
    }
}

/// Fails when the server keeps its reader waiting for too long.
pub struct Download {
    body: Incoming,
    hold: Hold,
    patience: Duration,
    timer: Option<Pin<Box<Sleep>>>,
}

impl Download {
    pub fn new(body: Incoming, hold: Hold, patience: Duration) -> Self {
        Self { hold: hold.filter(|_| !body.is_end_stream()), body, patience, timer: None }
    }
}

impl Body for Download {
    type Data = Bytes;
    type Error = Error;

    fn poll_frame(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Next {
        if let Poll::Ready(frame) = Pin::new(&mut self.body).poll_frame(cx) {
            self.timer = None;
            if !matches!(&frame, Some(Ok(frame)) if frame.is_data()) || self.body.is_end_stream() {
                self.hold = None;
            }
            return Poll::Ready(frame.map(|frame| Ok(frame?)));
        }
        let patience = self.patience;
        ready!(self.timer.get_or_insert_with(|| Box::pin(sleep(patience))).as_mut().poll(cx));
        Poll::Ready(Some(Err(Error::ConnectionReadTimeout)))
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}
