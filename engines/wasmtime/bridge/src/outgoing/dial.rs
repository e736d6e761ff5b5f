//! Opens a stream along a call's route.

use super::call::{Call, Origin, Route};
use super::tls::{Tls, TlsTable};
use crate::network::{LookupStatus, NetworkTable};
use bytes::Bytes;
use http::header::{HOST, PROXY_AUTHORIZATION};
use http::{Request, StatusCode};
use http_body_util::Empty;
use hyper_util::rt::TokioIo;
use std::net::{IpAddr, SocketAddr};
use std::sync::OnceLock;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio::time::{Instant, timeout};
use wasmtime_wasi_http::Error;

pub trait Stream: AsyncRead + AsyncWrite + Send + Unpin {}
impl<T: AsyncRead + AsyncWrite + Send + Unpin> Stream for T {}

pub struct Dialled {
    pub stream: Box<dyn Stream>,
    /// The proxy's, if there is one.
    pub peer: IpAddr,
    pub http2: bool,
}

pub struct Dialler {
    network: NetworkTable,
    table: TlsTable,
    tls: OnceLock<Tls>,
}

impl Dialler {
    pub fn new(network: NetworkTable, table: TlsTable) -> Self {
        Self { network, table, tls: OnceLock::new() }
    }

    /// The caller enforces the deadline.
    pub async fn dial(&self, call: &Call, deadline: Instant) -> Result<Dialled, Error> {
        let proxied = call.route != Route::Direct;
        let (socket, peer) = self.connect(if proxied { &call.proxy } else { &call.target }, deadline).await?;
        let mut stream: Box<dyn Stream> = Box::new(socket);
        if proxied && call.proxy.secure {
            stream = Box::new(self.tls().secure(stream, &call.proxy.host, true).await?.0);
        }
        if call.route == Route::Tunnel {
            stream = tunnel(stream, call).await?;
        }
        if !call.target.secure {
            return Ok(Dialled { stream, peer, http2: call.clear_http2 });
        }
        let (stream, http2) = self.tls().secure(stream, &call.target.host, false).await?;
        Ok(Dialled { stream: Box::new(stream), peer, http2 })
    }

    /// For another protocol than HTTP, which no proxy carries.
    pub async fn dial_directly(&self, to: &Origin, deadline: Instant) -> Result<Box<dyn Stream>, Error> {
        let (socket, _) = self.connect(to, deadline).await?;
        Ok(if to.secure { Box::new(self.tls().secure(socket, &to.host, true).await?.0) } else { Box::new(socket) })
    }

    pub fn tls(&self) -> &Tls {
        self.tls.get_or_init(|| Tls::new(self.table))
    }

    /// Connects to the very addresses that were checked, so a second answer from DNS cannot change them.
    pub async fn connect(&self, to: &Origin, deadline: Instant) -> Result<(TcpStream, IpAddr), Error> {
        let found = self.network.look_up(&to.host).await.map_err(|status| match status {
            LookupStatus::Denied => Error::HttpRequestDenied,
            _ => Error::DnsError { rcode: Some(format!("{status:?}")), info_code: None },
        })?;
        let found = found.into_iter().map(|address| SocketAddr::new(address, to.port));
        let allowed: Vec<_> = found.filter(|&address| self.network.may_connect(&to.host, address)).collect();
        let mut failure = Error::HttpRequestDenied;
        for (tried, address) in allowed.iter().enumerate() {
            // An address that is silent leaves time for the rest.
            let share = (deadline - Instant::now()) / (allowed.len() - tried) as u32;
            failure = match timeout(share, TcpStream::connect(address)).await {
                Ok(Ok(socket)) => {
                    socket.set_nodelay(true).map_err(Error::Connect)?;
                    return Ok((socket, address.ip()));
                }
                Ok(Err(error)) => Error::Connect(error),
                Err(_) => Error::ConnectionTimeout,
            };
        }
        Err(failure)
    }
}

async fn tunnel(stream: Box<dyn Stream>, call: &Call) -> Result<Box<dyn Stream>, Error> {
    let target = format!("{}:{}", call.head.uri.host().unwrap_or_default(), call.target.port);
    let mut request = Request::connect(&target).header(HOST, &target);
    if let Some(authorization) = &call.proxy_authorization {
        request = request.header(PROXY_AUTHORIZATION, authorization);
    }
    let request = request.body(Empty::<Bytes>::new()).map_err(|_| Error::HttpRequestUriInvalid)?;
    let (mut sender, connection) = hyper::client::conn::http1::handshake(TokioIo::new(stream)).await?;
    let _driver = wasmtime_wasi::runtime::spawn(connection.with_upgrades());
    let response = sender.send_request(request).await?;
    match response.status() {
        status if status.is_success() => Ok(Box::new(TokioIo::new(hyper::upgrade::on(response).await?))),
        StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN | StatusCode::PROXY_AUTHENTICATION_REQUIRED => {
            Err(Error::HttpRequestDenied)
        }
        _ => Err(Error::DestinationUnavailable),
    }
}
