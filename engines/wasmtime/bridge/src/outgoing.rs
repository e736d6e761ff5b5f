//! Sends a guest's HTTP requests. Wasmtime's own sender can neither be told which addresses are allowed nor trust a
//! private certificate authority.

use crate::ffi::{Milliseconds, Object, Sink, Text};
use crate::network::{LookupStatus, NetworkTable};
use bytes::Bytes;
use http::uri::Scheme;
use http::{Request, Response};
use http_body_util::BodyExt;
use hyper::body::{Body, Frame, Incoming, SizeHint};
use hyper_util::rt::TokioIo;
use rustls::pki_types::{CertificateDer, ServerName, pem::PemObject};
use rustls::{ClientConfig, RootCertStore};
use std::io;
use std::net::SocketAddr;
use std::pin::Pin;
use std::sync::{Arc, OnceLock};
use std::task::{Context, Poll, ready};
use std::time::Duration;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio::time::{Sleep, sleep, timeout};
use tokio_rustls::TlsConnector;
use wasmtime_wasi_http::{Error, RequestOptions, WasiBody};

pub type Task<T> = Box<dyn Future<Output = Result<T, Error>> + Send>;

trait Stream: AsyncRead + AsyncWrite + Send + Unpin {}
impl<T: AsyncRead + AsyncWrite + Send + Unpin> Stream for T {}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct ClientSpec {
    /// For each that the guest does not set.
    timeout: Milliseconds,
    object: Object,
    /// PEM files' contents, to trust beside the built-in roots. It is asked once, at the first HTTPS request.
    certificates: extern "C" fn(Object, Sink<Text>),
}

pub struct Client {
    network: NetworkTable,
    spec: ClientSpec,
    tls: OnceLock<TlsConnector>,
}

impl Client {
    pub fn new(network: NetworkTable, spec: ClientSpec) -> Self {
        Self { network, spec, tls: OnceLock::new() }
    }

    /// Returns the response, and the task that must run for its body to arrive.
    pub async fn send(
        &self,
        mut request: Request<WasiBody>,
        options: RequestOptions,
    ) -> Result<(Response<WasiBody>, Task<()>), Error> {
        let usual = self.spec.timeout.get();
        let connecting = timeout(options.connect_timeout.unwrap_or(usual), self.connect(request.uri()));
        let stream = connecting.await.map_err(|_| Error::ConnectionTimeout)??;
        let (mut sender, connection) = hyper::client::conn::http1::handshake(TokioIo::new(stream)).await?;
        let connection = wasmtime_wasi::runtime::spawn(connection);

        // An empty path goes out as `/`.
        let (path, query) = (request.uri().path(), request.uri().query());
        let target = query.map_or_else(|| path.to_owned(), |query| format!("{path}?{query}"));
        *request.uri_mut() = target.parse().map_err(|_| Error::HttpRequestUriInvalid)?;
        let sending = timeout(options.first_byte_timeout.unwrap_or(usual), sender.send_request(request));
        let response = sending.await.map_err(|_| Error::ConnectionReadTimeout)??;
        let patience = options.between_bytes_timeout.unwrap_or(usual);
        let response = response.map(|body| TimedBody { body, patience, timer: None }.boxed_unsync());
        Ok((response, Box::new(async { Ok(connection.await?) })))
    }

    async fn connect(&self, uri: &http::Uri) -> Result<Box<dyn Stream>, Error> {
        let host = uri.host().ok_or(Error::HttpRequestUriInvalid)?.trim_matches(['[', ']']);
        if uri.scheme() != Some(&Scheme::HTTPS) {
            return Ok(Box::new(self.connect_tcp(host, uri.port_u16().unwrap_or(80)).await?));
        }
        let name = ServerName::try_from(host.to_owned()).map_err(|_| Error::HttpRequestUriInvalid)?;
        let stream = self.connect_tcp(host, uri.port_u16().unwrap_or(443)).await?;
        Ok(Box::new(self.tls.get_or_init(|| self.connector()).connect(name, stream).await.map_err(tls_error)?))
    }

    /// Connects to the very addresses that were checked, so a second answer from DNS cannot change them.
    async fn connect_tcp(&self, host: &str, port: u16) -> Result<TcpStream, Error> {
        let found = self.network.look_up(host).await.map_err(|status| match status {
            LookupStatus::Denied => Error::HttpRequestDenied,
            _ => Error::DnsError { rcode: Some(format!("{status:?}")), info_code: None },
        })?;
        let found = found.into_iter().map(|address| SocketAddr::new(address, port));
        let allowed: Vec<_> = found.filter(|&address| self.network.may_connect(host, address)).collect();
        if allowed.is_empty() {
            return Err(Error::HttpRequestDenied);
        }
        let stream = TcpStream::connect(&allowed[..]).await.map_err(Error::Connect)?;
        stream.set_nodelay(true).map_err(Error::Connect)?;
        Ok(stream)
    }

    fn connector(&self) -> TlsConnector {
        let mut roots = RootCertStore { roots: webpki_roots::TLS_SERVER_ROOTS.into() };
        let mut trust = |pem: Text| {
            roots.add_parsable_certificates(CertificateDer::pem_slice_iter(pem.bytes()).map_while(Result::ok));
        };
        Sink::lend(&mut trust, |sink| (self.spec.certificates)(self.spec.object, sink));
        #[expect(deprecated, reason = "ring, which Wasmtime builds with, has no post-quantum key exchange")]
        let builder = ClientConfig::builder_with_provider(Arc::new(rustls::crypto::ring::default_provider()));
        let builder = builder.with_safe_default_protocol_versions().expect("ring supports the default versions");
        Arc::new(builder.with_root_certificates(roots).with_no_client_auth()).into()
    }
}

fn tls_error(error: io::Error) -> Error {
    match error.get_ref().and_then(|cause| cause.downcast_ref()) {
        Some(rustls::Error::InvalidCertificate(_)) => Error::TlsCertificateError,
        _ => Error::Tls(error),
    }
}

/// Fails when the server keeps its reader waiting for too long.
struct TimedBody {
    body: Incoming,
    patience: Duration,
    timer: Option<Pin<Box<Sleep>>>,
}

impl Body for TimedBody {
    type Data = Bytes;
    type Error = Error;

    fn poll_frame(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Result<Frame<Bytes>, Error>>> {
        if let Poll::Ready(frame) = Pin::new(&mut self.body).poll_frame(cx) {
            self.timer = None;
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
