//! The stream under a session: PostgreSQL's way into TLS, and the sizes of its messages.
//!
//! TLS is begun here and not by the client, since the meter must see the messages in the clear.

use crate::outgoing::{Dialler, Stream};
use crate::spin::databases::link::dial_error;
use crate::spin::databases::meter::{Metered, Scale};
use bytes::BytesMut;
use rustls::crypto::ring::cipher_suite::{TLS13_AES_128_GCM_SHA256, TLS13_AES_256_GCM_SHA384};
use rustls::pki_types::CertificateDer;
use std::convert::Infallible;
use std::future::{Ready, ready};
use std::pin::Pin;
use std::task::{Context, Poll};
use tokio::io::{self, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, ReadBuf};
use tokio::net::TcpStream;
use tokio_postgres::Config;
use tokio_postgres::config::{SslMode, SslNegotiation};
use tokio_postgres::tls::{ChannelBinding, TlsConnect, TlsStream};
use wasmtime::{Result, ensure};

/// A message needs its own size, which its header tells.
fn scale() -> Scale {
    let (mut header, mut filled, mut size, mut left) = ([0; 5], 0, 0, 0);
    Box::new(move |_, mut bytes| {
        while let [next, rest @ ..] = bytes {
            if left > 0 {
                let skipped = bytes.len().min(left);
                (bytes, left) = (&bytes[skipped..], left - skipped);
                continue;
            }
            (header[filled], filled, bytes) = (*next, (filled + 1) % header.len(), rest);
            if let (0, [_tag, length @ ..]) = (filled, header) {
                size = u32::from_be_bytes(length) as usize;
                left = size.saturating_sub(length.len());
            }
        }
        size
    })
}

/// The hash that binds a login to the server's certificate. It is that of the certificate's signature (RFC 5929), whose
/// algorithm is the first that the certificate names.
fn end_point_of(certificate: &[u8]) -> Option<Vec<u8>> {
    let algorithms: [(&[u8], _); 4] = [
        (b"\x06\x09\x2a\x86\x48\x86\xf7\x0d\x01\x01\x0b", TLS13_AES_128_GCM_SHA256), // sha256WithRSAEncryption
        (b"\x06\x09\x2a\x86\x48\x86\xf7\x0d\x01\x01\x0c", TLS13_AES_256_GCM_SHA384), // sha384WithRSAEncryption
        (b"\x06\x08\x2a\x86\x48\xce\x3d\x04\x03\x02", TLS13_AES_128_GCM_SHA256),     // ecdsa-with-SHA256
        (b"\x06\x08\x2a\x86\x48\xce\x3d\x04\x03\x03", TLS13_AES_256_GCM_SHA384),     // ecdsa-with-SHA384
    ];
    let named_at = |place| algorithms.iter().find(|(name, _)| certificate[place..].starts_with(name));
    let (_, suite) = (0..certificate.len()).find_map(named_at)?;
    Some(suite.tls13()?.common.hash_provider.hash(certificate).as_ref().into())
}

/// How to reach one server, both for a session and to cancel its query.
pub struct Approach {
    pub dialler: &'static Dialler,
    pub name: String,
    pub mode: SslMode,
    pub negotiation: SslNegotiation,
    pub authorities: Vec<CertificateDer<'static>>,
    pub allowance: usize,
}

impl Approach {
    async fn agrees_to_tls(&self, socket: &mut TcpStream) -> Result<bool> {
        if self.mode == SslMode::Disable {
            return Ok(false);
        }
        if self.negotiation == SslNegotiation::Direct {
            ensure!(self.mode == SslMode::Require, "sslnegotiation=direct needs sslmode=require");
            return Ok(true);
        }
        let mut request = BytesMut::new();
        postgres_protocol::message::frontend::ssl_request(&mut request);
        socket.write_all(&request).await?;
        let agrees = socket.read_u8().await? == b'S';
        ensure!(agrees || self.mode == SslMode::Prefer, "the server does not support TLS");
        Ok(agrees)
    }

    pub async fn begin(&self, mut socket: TcpStream) -> Result<(Metered, Begun)> {
        let is_secure = self.agrees_to_tls(&mut socket).await?;
        let mut end_point = None;
        let stream: Box<dyn Stream> = if is_secure {
            let securing = self.dialler.tls().secure_for(socket, &self.name, b"postgresql", &self.authorities);
            let stream = securing.await.map_err(dial_error)?;
            end_point = stream.get_ref().1.peer_certificates().and_then(|chain| end_point_of(chain.first()?));
            Box::new(stream)
        } else {
            Box::new(socket)
        };
        Ok((Metered::new(stream, self.allowance, scale()), Begun { is_secure, end_point }))
    }
}

/// Stands in for the client's TLS.
pub struct Begun {
    is_secure: bool,
    end_point: Option<Vec<u8>>,
}

impl Begun {
    /// Keeps the client from asking the server again.
    pub fn tell(&self, config: &mut Config) {
        config.ssl_negotiation(SslNegotiation::Direct);
        config.ssl_mode(if self.is_secure { SslMode::Require } else { SslMode::Disable });
    }
}

impl TlsConnect<Metered> for Begun {
    type Stream = Secured;
    type Error = Infallible;
    type Future = Ready<Result<Secured, Infallible>>;

    fn connect(self, stream: Metered) -> Self::Future {
        ready(Ok(Secured(stream, self.end_point)))
    }
}

pub struct Secured(Metered, Option<Vec<u8>>);

impl TlsStream for Secured {
    fn channel_binding(&self) -> ChannelBinding {
        self.1.clone().map_or_else(ChannelBinding::none, ChannelBinding::tls_server_end_point)
    }
}

impl AsyncRead for Secured {
    fn poll_read(mut self: Pin<&mut Self>, cx: &mut Context<'_>, buffer: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_read(cx, buffer)
    }
}

impl AsyncWrite for Secured {
    fn poll_write(mut self: Pin<&mut Self>, cx: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.0).poll_write(cx, bytes)
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_shutdown(cx)
    }
}
