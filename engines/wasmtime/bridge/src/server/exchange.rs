//! One request, from its head to the end of its response and of the guest's work.

use super::activity::{InFlight, Stall};
use super::state::{Failure, Server};
use crate::admission::{Overloaded, Turn};
use bytes::Bytes;
use futures::channel::oneshot;
use http::header::{CONTENT_LENGTH, CONTENT_TYPE, HOST, RETRY_AFTER};
use http::uri::{Authority, Scheme};
use http::{HeaderValue, Method, Request, Response, StatusCode, Uri, Version};
use http_body_util::{BodyExt, Full};
use hyper::body::{Body, Frame, Incoming, SizeHint};
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::task::{Context, Poll, ready};
use std::time::{Duration, Instant};
use wasmtime::{Result, WasmBacktrace, format_err};
use wasmtime_wasi::I32Exit;
use wasmtime_wasi_http::{Error, WasiBody};

/// A guest that ends sooner than this has its response wait for the other requests that are ready on its thread.
/// Running those guests in a row, and then sending in a row, keeps the code of each step in the CPU's caches.
const QUICK: Duration = Duration::from_micros(200);

pub async fn respond(server: &'static Server, request: Request<Incoming>, flight: InFlight) -> Response<ResponseBody> {
    let is_head = request.method() == Method::HEAD;
    let request = request.map(|body| RequestBody { body, stall: flight.stall() }.boxed_unsync());
    let (delivered, delivery) = oneshot::channel();
    let (response, turn) = match call_guest(server, request, delivery).await {
        Ok((response, turn)) => (response, Some(turn)),
        Err(status) => (refusal(status), None),
    };

    let remaining = if is_head || matches!(response.status(), StatusCode::NO_CONTENT | StatusCode::NOT_MODIFIED) {
        Some(0)
    } else {
        response.headers().get(CONTENT_LENGTH).and_then(|length| length.to_str().ok()?.parse().ok())
    };
    let stall = flight.stall();
    response.map(|body| ResponseBody {
        body,
        remaining,
        delivered: Some(delivered),
        stall,
        _flight: flight,
        _turn: turn,
    })
}

/// The guest runs in this future until it responds, so a request that needs no waiting never changes task or thread,
/// and a client that leaves takes its guest along. `delivery` is cancelled if the client leaves during the body.
async fn call_guest(
    server: &'static Server,
    mut request: Request<WasiBody>,
    delivery: oneshot::Receiver<()>,
) -> Result<(Response<WasiBody>, Arc<Turn>), StatusCode> {
    *request.uri_mut() = absolute_uri(&request).ok_or(StatusCode::BAD_REQUEST)?;
    let id = server.next_request.fetch_add(1, Ordering::Relaxed);
    let label = Label { server, id, method: request.method().clone(), uri: request.uri().clone() };
    let lease = server.instances.lease(id, None).await.map_err(|_| StatusCode::SERVICE_UNAVAILABLE)?;
    let turn = lease.turn.clone();

    let started = Instant::now();
    let (responder, mut answer) = oneshot::channel();
    let mut work = Box::pin(async move {
        let result = server.instances.call(lease, request, responder).await;
        result.or_else(|error| if matches!(error.downcast_ref(), Some(I32Exit(0))) { Ok(()) } else { Err(error) })
    });
    let response = tokio::select! {
        biased;
        result = &mut work => {
            let silence = || Err(format_err!("the handler returned without a response"));
            let response = result.and_then(|()| answer.try_recv().ok().flatten().unwrap_or_else(silence));
            if started.elapsed() < QUICK {
                tokio::task::yield_now().await;
            }
            return Ok((response.and_then(require_final).map_err(|error| label.fail(&error))?, turn));
        }
        Ok(response) = &mut answer => response.and_then(require_final).map_err(|error| label.fail(&error)),
    };

    let logged = response.is_err();
    tokio::spawn(async move {
        let abandoned = async {
            delivery.await.ok()?;
            tokio::time::sleep(server.spec.settings.afterwork.get()).await;
            Some(format_err!("the handler was still running at http_idle_timeout after its response"))
        };
        let error = tokio::select! {
            biased;
            result = work => result.err(),
            error = abandoned => error,
        };
        if let Some(error) = error.filter(|_| !logged) {
            label.fail(&error);
        }
    });
    Ok((response?, turn))
}

fn require_final(response: Response<WasiBody>) -> Result<Response<WasiBody>> {
    wasmtime::ensure!(!response.status().is_informational(), "the status {} cannot end a request", response.status());
    Ok(response)
}

/// Guests learn the scheme and the authority from the URI. Only HTTP/1.0 may leave out the host.
fn absolute_uri(request: &Request<WasiBody>) -> Option<Uri> {
    let mut parts = request.uri().clone().into_parts();
    if parts.authority.is_some() {
        return Some(request.uri().clone());
    }
    parts.scheme = Some(Scheme::HTTP);
    parts.authority = Some(match request.headers().get(HOST) {
        Some(host) => Authority::try_from(host.as_bytes()).ok()?,
        None if request.version() == Version::HTTP_10 => Authority::from_static("localhost"),
        None => return None,
    });
    Uri::from_parts(parts).ok()
}

fn refusal(status: StatusCode) -> Response<WasiBody> {
    let mut response = Response::new(Full::from(format!("{status}\n")).map_err(|never| match never {}).boxed_unsync());
    *response.status_mut() = status;
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("text/plain"));
    if status == StatusCode::SERVICE_UNAVAILABLE {
        response.headers_mut().insert(RETRY_AFTER, HeaderValue::from_static("1"));
    }
    response
}

struct Label {
    server: &'static Server,
    id: u64,
    method: Method,
    uri: Uri,
}

impl Label {
    fn fail(&self, error: &wasmtime::Error) -> StatusCode {
        let cause = error.root_cause().to_string();
        let backtrace = error.downcast_ref::<WasmBacktrace>().map(ToString::to_string).unwrap_or_default();
        (self.server.spec.report)(&Failure {
            request: self.id,
            method: self.method.as_str().into(),
            path: self.uri.path().into(),
            cause: cause.as_str().into(),
            backtrace: backtrace.as_str().into(),
        });
        if error.is::<Overloaded>() { StatusCode::SERVICE_UNAVAILABLE } else { StatusCode::INTERNAL_SERVER_ERROR }
    }
}

struct RequestBody {
    body: Incoming,
    stall: Stall,
}

impl Body for RequestBody {
    type Data = Bytes;
    type Error = Error;

    fn poll_frame(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Result<Frame<Bytes>, Error>>> {
        let polled = Pin::new(&mut self.body).poll_frame(cx);
        self.stall.set(polled.is_pending());
        polled.map_err(Error::from)
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}

pub struct ResponseBody {
    body: WasiBody,
    /// hyper drops a body without reading its end once the declared length is sent.
    remaining: Option<u64>,
    delivered: Option<oneshot::Sender<()>>,
    stall: Stall,
    _flight: InFlight,
    _turn: Option<Arc<Turn>>,
}

impl Body for ResponseBody {
    type Data = Bytes;
    type Error = Error;

    fn poll_frame(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Result<Frame<Bytes>, Error>>> {
        self.stall.set(false);
        let frame = ready!(Pin::new(&mut self.body).poll_frame(cx));
        // Until hyper asks for more, it is the client who holds things up.
        self.stall.set(true);
        self.remaining = match frame.as_ref().and_then(|frame| frame.as_ref().ok()?.data_ref()) {
            Some(data) => self.remaining.map(|bytes| bytes.saturating_sub(data.len() as u64)),
            None => Some(0),
        };
        Poll::Ready(frame)
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}

impl Drop for ResponseBody {
    fn drop(&mut self) {
        if let Some(delivered) = self.delivered.take().filter(|_| self.remaining == Some(0) || self.is_end_stream()) {
            _ = delivered.send(());
        }
    }
}
