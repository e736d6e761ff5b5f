//! One request, from its head to the end of its response and of the guest's work.

use super::activity::{Activity, ConnectionEvent, InFlight};
use super::download::{Delivery, Download};
use super::routing::{FROM_CLIENT, Routed, full_body};
use super::state::{Failure, Phase, RequestHead, Server, Trouble};
use super::stream::Stream;
use super::upload;
use crate::admission::{Claim, Overloaded, Shortage, Turn};
use crate::permits::Permit;
use crate::telemetry::{Mishap, Watch, Witness};
use futures::channel::oneshot;
use http::header::{CONNECTION, CONTENT_TYPE, HOST, RETRY_AFTER};
use http::uri::{Authority, Scheme};
use http::{HeaderValue, Method, Request, Response, StatusCode, Uri, Version};
use hyper::body::{Body, Incoming};
use std::net::SocketAddr;
use std::pin::Pin;
use std::sync::Arc;
use std::time::Duration;
use tokio::time::{Instant, sleep, timeout_at};
use wasmtime::{Result, WasmBacktrace, format_err};
use wasmtime_wasi::I32Exit;
use wasmtime_wasi_http::WasiBody;

/// A guest that ends sooner than this has its response wait for the other requests that are ready on its thread.
/// Running those guests in a row, and then sending in a row, keeps the code of each step in the CPU's caches.
const QUICK: Duration = Duration::from_micros(200);

pub async fn respond(
    server: &'static Server,
    mut request: Request<Incoming>,
    client: SocketAddr,
    flight: InFlight,
) -> Response<Download> {
    let id = server.next_request_id();
    let watch = Watch::begin(&mut request, id, client.ip());
    let (is_head, http1) = (request.method() == Method::HEAD, request.version() < Version::HTTP_2);
    let is_probe = (server.spec.is_probe)(&RequestHead::of(&request));
    let stream = Stream::current();
    let uploader = (http1 && !request.body().is_end_stream()).then_some(&**flight.activity());
    let (request, invitation) = upload::receive(server, request, &flight, stream.as_deref());

    let label = Label::of(server, id, &request, &watch);
    let (delivered, delivery) = oneshot::channel();
    let arrival = Arrival { client, permit: FROM_CLIENT, depth: 0, is_probe, uploader };
    let (mut response, turn) = dispatch(label, request, arrival, delivery).await;

    uploader.inspect(|connection| connection.note(ConnectionEvent::UploadAnswered));
    // Nobody can tell whether a client that was never asked for its body will still send it.
    if http1
        && (invitation.is_some_and(|invitation| invitation.is_unsent()) || *server.phase.borrow() != Phase::Serving)
    {
        response.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
    }
    let delivery = Delivery { server, witness: watch.witness(), turn, _ended: delivered };
    Download::of(watch.answer(response), is_head, delivery, flight, stream)
}

/// How a request came.
pub struct Arrival<'a> {
    pub client: SocketAddr,
    pub permit: Permit,
    /// As in `Claim`.
    pub depth: u32,
    pub is_probe: bool,
    /// The connection of a body of HTTP/1.
    pub uploader: Option<&'a Activity>,
}

/// Has the router or a guest answer. `delivery` ends with the response's body, and the turn must last as long.
pub async fn dispatch(
    label: Label,
    mut request: Request<WasiBody>,
    arrival: Arrival<'_>,
    delivery: oneshot::Receiver<()>,
) -> (Response<WasiBody>, Option<Arc<Turn>>) {
    let Some(uri) = absolute_uri(&request) else { return (refusal(StatusCode::BAD_REQUEST), None) };
    *request.uri_mut() = uri;
    let handler = match label.server.router.route(&mut request, arrival.client, arrival.permit) {
        Routed::Handler(handler) => handler,
        Routed::Answer(response) => return (response, None),
    };
    match call_guest(label, request, handler, arrival, delivery).await {
        Ok((response, turn)) => (response, Some(turn)),
        Err(status) => (refusal(status), None),
    }
}

/// The guest runs in this future until it responds, so a request that needs no waiting never changes task or thread.
async fn call_guest(
    label: Label,
    request: Request<WasiBody>,
    handler: u32,
    Arrival { client, depth, is_probe, uploader, .. }: Arrival<'_>,
    delivery: oneshot::Receiver<()>,
) -> Result<(Response<WasiBody>, Arc<Turn>), StatusCode> {
    let server = label.server;
    let arrived = Instant::now();
    let deadline = arrived + server.spec.settings.request_timeout.get();
    let leasing = server.instances.lease(label.id, Claim { handler, depth }, is_probe.then(|| client.ip()));
    let lease = timeout_at(deadline, leasing).await.map_err(|_| label.time_out())?;
    let lease = lease.map_err(|error| label.fail(&error))?;
    let turn = lease.turn.clone();
    uploader.inspect(|connection| connection.note(ConnectionEvent::UploadAdmitted));

    let (responder, mut answer) = oneshot::channel();
    let work = Box::pin(label.witness.clone().scope(async move {
        let result = server.instances.call(lease, request, responder).await;
        result.or_else(|error| if matches!(error.downcast_ref(), Some(I32Exit(0))) { Ok(()) } else { Err(error) })
    }));
    let mut guard = RunsOn(Some(Running { work, label, turn, deadline }));
    let work = &mut guard.0.as_mut().expect("it was just set").work;
    let first = timeout_at(deadline, async {
        tokio::select! {
            biased;
            result = work => First::Ended(result),
            Ok(response) = &mut answer => First::Answered(response),
        }
    });
    let first = first.await;
    let Running { work, label, turn, .. } = guard.0.take().expect("only a drop takes it");

    let response = match first.map_err(|_| label.time_out())? {
        First::Ended(result) => {
            let silence = || Err(format_err!("the handler returned without a response"));
            let response = result.and_then(|()| answer.try_recv().ok().flatten().unwrap_or_else(silence));
            let response = response.and_then(require_final).map_err(|error| label.fail(&error));
            if arrived.elapsed() < QUICK {
                tokio::task::yield_now().await;
            }
            response
        }
        First::Answered(response) => {
            let response = response.and_then(require_final).map_err(|error| label.fail(&error));
            tokio::spawn(finish_after_answer(work, label, delivery, response.is_err()));
            response
        }
    };
    Ok((response?, turn))
}

/// Dropping it stops the guest.
type Work = Pin<Box<dyn Future<Output = Result<()>> + Send>>;

/// What a guest did first.
enum First {
    Ended(Result<()>),
    Answered(Result<Response<WasiBody>>),
}

/// A guest that has not answered yet.
struct Running {
    work: Work,
    label: Label,
    turn: Arc<Turn>,
    deadline: Instant,
}

/// hyper drops a request's future when its client leaves. The guest may be in the middle of its writes, so it goes on.
struct RunsOn(Option<Running>);

impl Drop for RunsOn {
    fn drop(&mut self) {
        let Some(Running { work, label, turn, deadline }) = self.0.take() else { return };
        if *label.server.phase.borrow() == Phase::Ended {
            return label.witness.note(Mishap::Drain);
        }
        turn.abandon();
        tokio::spawn(async move {
            match timeout_at(deadline, work).await {
                Ok(Ok(())) => {}
                Ok(Err(error)) => _ = label.fail(&error),
                Err(_) => _ = label.time_out(),
            }
        });
    }
}

async fn finish_after_answer(work: Work, label: Label, delivery: oneshot::Receiver<()>, logged: bool) {
    let overdue = async {
        _ = delivery.await;
        sleep(label.server.spec.settings.afterwork.get()).await;
        format_err!("the handler was still running at http_idle_timeout after its response")
    };
    let error = tokio::select! {
        biased;
        result = work => result.err(),
        error = overdue => Some(error),
    };
    if let Some(error) = error.filter(|_| !logged) {
        label.fail(&error);
    }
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
    let mut response = Response::new(full_body(format!("{status}\n").into()));
    *response.status_mut() = status;
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("text/plain"));
    if status == StatusCode::SERVICE_UNAVAILABLE {
        response.headers_mut().insert(RETRY_AFTER, HeaderValue::from_static("1"));
    }
    response
}

/// What the log says of a request.
pub struct Label {
    server: &'static Server,
    id: u64,
    method: Method,
    uri: Uri,
    witness: Witness,
}

impl Label {
    pub fn of(server: &'static Server, id: u64, request: &Request<WasiBody>, watch: &Watch) -> Self {
        Self { server, id, method: request.method().clone(), uri: request.uri().clone(), witness: watch.witness() }
    }
}

/// Each of these tells the log what became of the request, and returns the status for its client.
impl Label {
    fn fail(&self, error: &wasmtime::Error) -> StatusCode {
        if let Some(overloaded) = error.downcast_ref() {
            return self.shed(overloaded);
        }
        self.witness.failed(error);
        let cause = error.root_cause().to_string();
        let backtrace = error.downcast_ref::<WasmBacktrace>().map(ToString::to_string).unwrap_or_default();
        self.server.spec.log.failure(&Failure {
            request: self.id,
            method: self.method.as_str().into(),
            path: self.uri.path().into(),
            cause: cause.as_str().into(),
            backtrace: backtrace.as_str().into(),
        });
        StatusCode::INTERNAL_SERVER_ERROR
    }

    fn shed(&self, overloaded: &Overloaded) -> StatusCode {
        match overloaded.0 {
            Shortage::QueueFull => self.report(Trouble::QueueFull, Mishap::QueueFull),
            Shortage::QueueTimeout => self.report(Trouble::QueueTimeout, Mishap::QueueTimeout),
            Shortage::Memory => self.report(Trouble::Memory, Mishap::Memory),
            Shortage::Abandoned => self.report(Trouble::Abandoned, Mishap::Abandoned),
            Shortage::SlowProbe => self.report(Trouble::SlowProbe, Mishap::SlowProbe),
        }
        StatusCode::SERVICE_UNAVAILABLE
    }

    fn time_out(&self) -> StatusCode {
        self.report(Trouble::RequestTimeout, Mishap::RequestTimeout);
        StatusCode::GATEWAY_TIMEOUT
    }

    fn report(&self, trouble: Trouble, mishap: Mishap) {
        self.witness.note(mishap);
        self.server.spec.log.trouble(trouble, self.method.as_str(), self.uri.path());
    }
}
