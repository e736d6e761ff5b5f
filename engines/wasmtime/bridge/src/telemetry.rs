//! The table of Telemetry, which hears of each request and outgoing call. Until C++ installs it, all of this does nothing.

use crate::ffi::{Milliseconds, Object, Sink, Slice, Text};
use crate::outgoing::Client;
use bytes::Bytes;
use http::header::{CONTENT_LENGTH, HOST, RETRY_AFTER, USER_AGENT};
use http::{HeaderMap, HeaderName, HeaderValue, Request, Response, Version};
use http_body_util::{BodyExt, Full, Limited};
use hyper::body::{Body, Frame, SizeHint};
use std::net::{IpAddr, Ipv6Addr};
use std::pin::Pin;
use std::sync::{Arc, OnceLock};
use std::task::{Context, Poll, ready};
use tokio::sync::Notify;
use tokio::time::timeout;
use wasmtime_wasi_http::{Error, RequestOptions, WasiBody};

/// Why a request did not get its guest's whole answer.
#[repr(u8)]
#[derive(Clone, Copy)]
pub enum Mishap {
    QueueFull,
    QueueTimeout,
    Memory,
    RequestTimeout,
    Drain,
    /// Its client had left, and its room was wanted.
    Abandoned,
    SlowProbe,
    Trap,
    HandlerError,
}

/// What is missing is empty.
#[repr(C)]
pub struct WatchedHead {
    outgoing: bool,
    /// For an outgoing call, the request that makes it. It may be null.
    parent: Object,
    number: u64,
    /// IPv4 is mapped into IPv6.
    client: [u8; 16],
    method: Text,
    scheme: Text,
    authority: Text,
    /// Without the query, which may hold secrets.
    path: Text,
    version: Text,
    user_agent: Text,
    traceparent: Text,
    tracestate: Text,
}

#[repr(C)]
pub struct WatchedEnd {
    /// Zero if there was no response.
    status: u16,
    body_bytes: u64,
    /// It starts with the name of its kind. Empty for none.
    error: Text,
}

#[repr(C)]
pub struct HeaderField {
    name: Text,
    value: Text,
}

/// A POST to the collector.
#[repr(C)]
pub struct SpanBatch {
    url: Text,
    headers: Slice<HeaderField>,
    body: Text,
    timeout: Milliseconds,
    longest_answer: usize,
}

#[repr(C)]
pub struct SpanReceipt {
    /// As in WatchedEnd. If there is one, the rest is empty.
    error: Text,
    status: u16,
    retry_after: Text,
    grpc_status: Text,
    grpc_message: Text,
}

/// What to do when no batch is due.
#[repr(C)]
pub struct SpanPause {
    finished: bool,
    wait: Milliseconds,
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct TelemetryTable {
    object: Object,
    /// It puts the headers that the request is to have instead of its own.
    begin: extern "C" fn(Object, &WatchedHead, Sink<HeaderField>) -> Object,
    note: extern "C" fn(Object, watched: Object, Mishap),
    /// Says whether a batch of spans has become due.
    end: extern "C" fn(Object, watched: Object, &WatchedEnd) -> bool,
    release: extern "C" fn(watched: Object),
    /// The rest may be called only if this is set.
    traces: bool,
    /// It puts one batch or none.
    next_batch: extern "C" fn(Object, Sink<SpanBatch>) -> SpanPause,
    batch_sent: extern "C" fn(Object, &SpanReceipt),
    /// Makes all spans due, and says how long to wait for them.
    hurry: extern "C" fn(Object) -> Milliseconds,
}

static TABLE: OnceLock<TelemetryTable> = OnceLock::new();
static BATCH_DUE: Notify = Notify::const_new();

tokio::task_local! {
    static SERVED: Witness;
}

/// Only the first call counts.
#[unsafe(no_mangle)]
pub extern "C" fn wherry_install_telemetry(table: &TelemetryTable) {
    _ = TABLE.set(*table);
}

fn header(headers: &HeaderMap, name: impl http::header::AsHeaderName) -> Text {
    headers.get(name).map_or(&[][..], HeaderValue::as_bytes).into()
}

struct Watched {
    table: &'static TelemetryTable,
    object: Object,
}

impl Drop for Watched {
    fn drop(&mut self) {
        (self.table.release)(self.object);
    }
}

/// Tells what befalls a request, also after its response has ended.
#[derive(Clone, Default)]
pub struct Witness(Option<Arc<Watched>>);

impl Witness {
    pub fn note(&self, mishap: Mishap) {
        if let Some(watched) = &self.0 {
            (watched.table.note)(watched.table.object, watched.object, mishap);
        }
    }

    pub fn failed(&self, error: &wasmtime::Error) {
        self.note(if error.is::<wasmtime::Trap>() { Mishap::Trap } else { Mishap::HandlerError });
    }

    /// The outgoing calls that `guest` starts belong to this request.
    pub fn scope<F: Future>(self, guest: F) -> impl Future<Output = F::Output> {
        SERVED.scope(self, guest)
    }
}

/// A request or an outgoing call, which ends when this is dropped.
#[derive(Default)]
pub struct Watch {
    witness: Witness,
    status: u16,
    body_bytes: u64,
    error: String,
}

impl Watch {
    pub fn begin<B>(request: &mut Request<B>, number: u64, client: IpAddr) -> Self {
        let client = match client {
            IpAddr::V4(address) => address.to_ipv6_mapped(),
            IpAddr::V6(address) => address,
        };
        Self::start(request, Some((number, client)))
    }

    fn start<B>(request: &mut Request<B>, incoming: Option<(u64, Ipv6Addr)>) -> Self {
        let Some(table) = TABLE.get() else { return Self::default() };
        let (uri, headers) = (request.uri(), request.headers());
        let (number, client) = incoming.unwrap_or((0, Ipv6Addr::UNSPECIFIED));
        let parent = SERVED.try_with(|served| Some(served.0.as_ref()?.object));
        let head = WatchedHead {
            outgoing: incoming.is_none(),
            parent: parent.ok().flatten().unwrap_or_default(),
            number,
            client: client.octets(),
            method: request.method().as_str().into(),
            scheme: uri.scheme_str().unwrap_or_default().into(),
            authority: uri.authority().map_or_else(|| header(headers, HOST), |authority| authority.as_str().into()),
            path: uri.path().into(),
            version: Text::from(match request.version() {
                Version::HTTP_10 => "1.0",
                Version::HTTP_2 => "2",
                _ => "1.1",
            }),
            user_agent: header(headers, USER_AGENT),
            traceparent: header(headers, const { HeaderName::from_static("traceparent") }),
            tracestate: header(headers, const { HeaderName::from_static("tracestate") }),
        };
        let mut replacements = Vec::new();
        let mut replace = |field: HeaderField| {
            let name = HeaderName::from_bytes(field.name.bytes()).ok();
            replacements.extend(name.zip(HeaderValue::from_bytes(field.value.bytes()).ok()));
        };
        let object = Sink::lend(&mut replace, |sink| (table.begin)(table.object, &head, sink));
        for (name, value) in replacements {
            _ = request.headers_mut().try_insert(name, value);
        }
        let witness = Witness(Some(Arc::new(Watched { table, object })));
        Self { witness, status: 0, body_bytes: 0, error: String::new() }
    }

    pub fn witness(&self) -> Witness {
        self.witness.clone()
    }

    /// The request now ends with the response's body.
    pub fn answer(mut self, response: Response<WasiBody>) -> Response<WasiBody> {
        if self.witness.0.is_none() {
            return response;
        }
        self.status = response.status().as_u16();
        response.map(|body| WatchedBody { watch: self, body }.boxed_unsync())
    }

    fn set_outcome(&mut self, outcome: Result<u16, &Error>) {
        match outcome {
            Ok(status) => self.status = status,
            Err(error) => self.error = format!("{error:?}"),
        }
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        let Some(watched) = &self.witness.0 else { return };
        let end = WatchedEnd { status: self.status, body_bytes: self.body_bytes, error: self.error.as_str().into() };
        if (watched.table.end)(watched.table.object, watched.object, &end) {
            BATCH_DUE.notify_one();
        }
    }
}

struct WatchedBody {
    watch: Watch,
    body: WasiBody,
}

impl Body for WatchedBody {
    type Data = Bytes;
    type Error = Error;

    fn poll_frame(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Result<Frame<Bytes>, Error>>> {
        let frame = ready!(Pin::new(&mut self.body).poll_frame(cx));
        match &frame {
            Some(Ok(frame)) => self.watch.body_bytes += frame.data_ref().map_or(0, |data| data.len() as u64),
            Some(Err(error)) => self.watch.set_outcome(Err(error)),
            None => {}
        }
        Poll::Ready(frame)
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}

/// Watches an outgoing call until its response's head. It must be called from the guest, to learn whose call it is.
pub fn watch_call<T, F: Future<Output = Result<(Response<WasiBody>, T), Error>>>(
    mut request: Request<WasiBody>,
    send: impl FnOnce(Request<WasiBody>) -> F,
) -> impl Future<Output = F::Output> {
    let mut watch = Watch::start(&mut request, None);
    let sending = send(request);
    async move {
        let result = sending.await;
        watch.set_outcome(result.as_ref().map(|(response, _)| response.status().as_u16()));
        result
    }
}

/// Sends spans for as long as `serving` runs, and then the last ones.
pub async fn export_during<F: Future>(client: &'static Client, serving: F) -> F::Output {
    let Some(table) = TABLE.get().filter(|table| table.traces) else { return serving.await };
    let exporter = tokio::spawn(export(table, client));
    let output = serving.await;
    let patience = (table.hurry)(table.object);
    BATCH_DUE.notify_one();
    _ = timeout(patience.get(), exporter).await;
    output
}

async fn export(table: &'static TelemetryTable, client: &'static Client) {
    loop {
        let mut due = None;
        let mut take = |batch: SpanBatch| due = Some((request_for(&batch), batch.timeout, batch.longest_answer));
        let pause = Sink::lend(&mut take, |sink| (table.next_batch)(table.object, sink));
        let Some((request, patience, longest_answer)) = due else {
            if pause.finished {
                return;
            }
            _ = timeout(pause.wait.get(), BATCH_DUE.notified()).await;
            continue;
        };
        let posted = timeout(patience.get(), async { post(client, request?, longest_answer).await }).await;
        let (error, (status, fields)) = match posted.unwrap_or(Err(Error::ConnectionTimeout)) {
            Ok(answer) => (String::new(), answer),
            Err(error) => (format!("{error:?}"), Default::default()),
        };
        let receipt = SpanReceipt {
            error: error.as_str().into(),
            status,
            retry_after: header(&fields, RETRY_AFTER),
            grpc_status: header(&fields, "grpc-status"),
            grpc_message: header(&fields, "grpc-message"),
        };
        (table.batch_sent)(table.object, &receipt);
    }
}

fn request_for(batch: &SpanBatch) -> Result<Request<WasiBody>, Error> {
    let body = Bytes::copy_from_slice(batch.body.bytes());
    let mut builder = Request::post(batch.url.bytes()).header(CONTENT_LENGTH, body.len());
    builder.uri_ref().ok_or(Error::HttpRequestUriInvalid)?;
    for field in batch.headers.items() {
        builder = builder.header(field.name.bytes(), field.value.bytes());
    }
    builder.body(Full::new(body).map_err(|never| match never {}).boxed_unsync()).map_err(|_| Error::HttpProtocolError)
}

/// Returns the status, and the headers with the trailers.
async fn post(client: &'static Client, request: Request<WasiBody>, longest: usize) -> Result<(u16, HeaderMap), Error> {
    let (response, _) = client.send(request, RequestOptions::default()).await?;
    let (mut head, body) = response.into_parts();
    if let Ok(body) = Limited::new(body, longest).collect().await {
        head.headers.extend(body.trailers().cloned().unwrap_or_default());
    }
    Ok((head.status.as_u16(), head.headers))
}
