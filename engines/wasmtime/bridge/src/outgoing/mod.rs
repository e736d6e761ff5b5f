//! Sends a guest's HTTP requests. Wasmtime's own sender keeps no connection, and knows nothing of allowed addresses,
//! proxies or private certificate authorities.

mod bodies;
mod call;
mod dial;
mod pool;
mod tls;

use crate::ffi::Milliseconds;
use crate::network::NetworkTable;
use bodies::{Download, Progress, Upload};
use call::{Call, CallTable, Route};
use http::{Request, Response};
use http_body_util::BodyExt;
use hyper::body::{Body, Incoming};
use pool::{ClientBuffers, ConnectionPool, Lease, PoolTable};
use std::error::Error as _;
use std::sync::Arc;
use std::time::Duration;
use tls::TlsTable;
use tokio::time::{sleep, timeout};
use wasmtime_wasi_http::{Error, RequestOptions, WasiBody};

pub use call::Origin;
pub use dial::{Dialler, Stream};

pub type Task<T> = Box<dyn Future<Output = Result<T, Error>> + Send>;

/// For each that the guest does not set.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct CallTimeouts {
    /// With the lookup, the tunnel and TLS.
    connect: Milliseconds,
    /// From the last piece of the request that left.
    head: Milliseconds,
    between_bytes: Milliseconds,
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct ClientSpec {
    timeouts: CallTimeouts,
    buffers: ClientBuffers,
    calls: CallTable,
    pool: PoolTable,
    tls: TlsTable,
}

pub struct Client {
    timeouts: CallTimeouts,
    calls: CallTable,
    pub dialler: Dialler,
    pool: ConnectionPool,
}

/// All of a container's components share it, until the process ends.
#[unsafe(no_mangle)]
pub extern "C" fn wherry_new_client(network: &NetworkTable, spec: &ClientSpec) -> &'static Client {
    let (dialler, pool) = (Dialler::new(*network, spec.tls), ConnectionPool::new(spec.pool, spec.buffers));
    Box::leak(Box::new(Client { timeouts: spec.timeouts, calls: spec.calls, dialler, pool }))
}

impl Client {
    /// Returns the response, and a task that must run until the request's body has left.
    pub async fn send(
        &'static self,
        request: Request<WasiBody>,
        options: RequestOptions,
    ) -> Result<(Response<WasiBody>, Task<()>), Error> {
        let (head, body) = request.into_parts();
        let call = Call::open(&self.calls, head, body.is_end_stream())?;
        match call.route {
            Route::Denied => return Err(Error::HttpRequestDenied),
            Route::BadProxy => return Err(Error::ConfigurationError),
            Route::Direct | Route::Forward | Route::Tunnel => {}
        }
        let (upload, progress) = call.has_body.then(|| Upload::new(body, &call.head.headers)).unzip();
        let mut upload = upload.unwrap_or_default();
        loop {
            let mut lease = match self.pool.take(&call) {
                Some(lease) => lease,
                // Boxed, so that a call on a pooled connection does not carry a handshake's state.
                None => Box::pin(self.connect(&call, &options)).await?,
            };
            let request = call.request(lease.is_multiplexed(), upload)?;
            let patience = options.first_byte_timeout.unwrap_or(self.timeouts.head.get());
            let result = tokio::select! {
                biased;
                result = lease.send(request, progress.clone()) => result,
                () = quiet_for(patience, progress.clone()) => return Err(Error::ConnectionReadTimeout),
            };
            let mut failure = match result {
                Ok(response) => return Ok(self.receive(response, lease, progress, &options)),
                Err(failure) => failure,
            };
            let unsent = failure.take_message();
            if !call.may_try_again(unsent.is_none()) {
                return Err(cause_of(failure.into_error()));
            }
            upload = unsent.map(Request::into_body).unwrap_or_default();
        }
    }

    fn receive(
        &self,
        response: Response<Incoming>,
        lease: Lease,
        progress: Option<Progress>,
        options: &RequestOptions,
    ) -> (Response<WasiBody>, Task<()>) {
        let patience = options.between_bytes_timeout.unwrap_or(self.timeouts.between_bytes.get());
        let lease = Arc::new(lease);
        let uploading: Task<()> = match progress.filter(|whole| !*whole.borrow()) {
            Some(progress) => Box::new(finish_upload(progress, lease.clone(), patience)),
            None => Box::new(async { Ok(()) }),
        };
        (response.map(|body| Download::new(body, Some(lease), patience).boxed_unsync()), uploading)
    }

    async fn connect(&'static self, call: &Call, options: &RequestOptions) -> Result<Lease, Error> {
        let patience = options.connect_timeout.unwrap_or(self.timeouts.connect.get());
        let connecting = async {
            let dialled = self.dialler.dial(call, sleep(patience).deadline()).await?;
            self.pool.add(call, dialled).await.map_err(cause_of)
        };
        timeout(patience, connecting).await.map_err(|_| Error::ConnectionTimeout)?
    }
}

/// Returns when the upload has ended, or with false when it has stood still for too long.
async fn follow(progress: &mut Progress, patience: Duration) -> bool {
    while !*progress.borrow_and_update() {
        match timeout(patience, progress.changed()).await {
            Ok(Ok(())) => {}
            Ok(Err(_dropped)) => break,
            Err(_) => return false,
        }
    }
    true
}

async fn quiet_for(patience: Duration, progress: Option<Progress>) {
    if let Some(mut progress) = progress
        && !follow(&mut progress, patience).await
    {
        return;
    }
    sleep(patience).await;
}

/// An upload that stands still keeps its connection only as long as the response does.
async fn finish_upload(mut progress: Progress, lease: Arc<Lease>, patience: Duration) -> Result<(), Error> {
    follow(&mut progress, patience).await;
    drop(lease);
    if progress.wait_for(|&whole| whole).await.is_ok() {
        return Ok(());
    }
    // Wasmtime throws the response away if this fails at its first poll, and a server may answer without reading.
    tokio::task::yield_now().await;
    Err(Error::ConnectionTerminated)
}

/// In TLS 1.3, a server's refusal of our certificate arrives only after the handshake.
fn cause_of(error: hyper::Error) -> Error {
    let alert = error.source().and_then(|cause| cause.downcast_ref()).and_then(tls::cause_of);
    alert.unwrap_or(if error.is_incomplete_message() { Error::ConnectionTerminated } else { Error::Hyper(error) })
}
