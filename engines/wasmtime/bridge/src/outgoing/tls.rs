//! TLS to a server or a proxy, with the container's authorities and its own certificate.

use crate::ffi::{Object, Sink, Text};
use rustls::client::{ResolvesClientCert, Resumption, WebPkiServerVerifier};
use rustls::crypto::CryptoProvider;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, pem::PemObject};
use rustls::sign::CertifiedKey;
use rustls::{ClientConfig, RootCertStore, SignatureScheme};
use std::sync::Arc;
use std::{fmt, io};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio_rustls::TlsConnector;
use tokio_rustls::client::TlsStream;
use wasmtime_wasi_http::Error;

const HTTP2: &[u8] = b"h2";

/// PEM.
#[repr(C)]
pub struct Identity {
    chain: Text,
    key: Text,
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct TlsTable {
    authorities: Object,
    /// PEM files' contents, to trust beside the built-in roots. It is asked once, at the first HTTPS request.
    read_authorities: extern "C" fn(authorities: Object, Sink<Text>),
    identity: Object,
    /// It is asked whenever a server wants a certificate, and gives one or none.
    read_identity: extern "C" fn(identity: Object, Sink<Identity>),
    report_identity: extern "C" fn(identity: Object, cause: Text),
}

pub struct Tls {
    roots: Arc<RootCertStore>,
    to_proxy: TlsConnector,
    to_server: TlsConnector,
}

impl Tls {
    pub fn new(table: TlsTable) -> Self {
        let mut roots = RootCertStore { roots: webpki_roots::TLS_SERVER_ROOTS.into() };
        let mut trust = |pem: Text| {
            roots.add_parsable_certificates(CertificateDer::pem_slice_iter(pem.bytes()).map_while(Result::ok));
        };
        Sink::lend(&mut trust, |sink| (table.read_authorities)(table.authorities, sink));
        #[expect(deprecated, reason = "ring, which Wasmtime builds with, has no post-quantum key exchange")]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let builder = ClientConfig::builder_with_provider(provider.clone());
        let builder = builder.with_safe_default_protocol_versions().expect("ring supports the default versions");
        let resolver = Arc::new(IdentityResolver { table, provider });
        let roots = Arc::new(roots);
        let mut config = builder.with_root_certificates(roots.clone()).with_client_cert_resolver(resolver);
        let to_proxy = Arc::new(config.clone()).into();
        config.alpn_protocols = vec![HTTP2.into(), b"http/1.1".into()];
        Self { roots, to_proxy, to_server: Arc::new(config).into() }
    }

    /// Also says whether the server chose HTTP/2, which a proxy is not offered.
    pub async fn secure<S: AsyncRead + AsyncWrite + Unpin>(
        &self,
        stream: S,
        host: &str,
        is_proxy: bool,
    ) -> Result<(TlsStream<S>, bool), Error> {
        let stream = shake_hands(if is_proxy { &self.to_proxy } else { &self.to_server }, stream, host).await?;
        let http2 = stream.get_ref().1.alpn_protocol() == Some(HTTP2);
        Ok((stream, http2))
    }

    /// For another protocol than HTTP, trusting `authorities` as well.
    pub async fn secure_for<S: AsyncRead + AsyncWrite + Unpin>(
        &self,
        stream: S,
        host: &str,
        protocol: &[u8],
        authorities: &[CertificateDer<'static>],
    ) -> Result<TlsStream<S>, Error> {
        let mut config = ClientConfig::clone(self.to_proxy.config());
        config.alpn_protocols = vec![protocol.into()];
        // A session that is resumed would carry this trust to other callers.
        config.resumption = Resumption::disabled();
        if !authorities.is_empty() {
            let mut roots = RootCertStore::clone(&self.roots);
            roots.add_parsable_certificates(authorities.iter().cloned());
            let verifier = WebPkiServerVerifier::builder_with_provider(roots.into(), config.crypto_provider().clone());
            config.dangerous().set_certificate_verifier(verifier.build().expect("there are built-in roots"));
        }
        shake_hands(&Arc::new(config).into(), stream, host).await
    }
}

async fn shake_hands<S: AsyncRead + AsyncWrite + Unpin>(
    connector: &TlsConnector,
    stream: S,
    host: &str,
) -> Result<TlsStream<S>, Error> {
    let name = ServerName::try_from(host.to_owned()).map_err(|_| Error::HttpRequestUriInvalid)?;
    connector.connect(name, stream).await.map_err(|error| cause_of(&error).unwrap_or(Error::Tls(error)))
}

/// What WASI has a code of its own for.
pub fn cause_of(error: &io::Error) -> Option<Error> {
    match error.get_ref()?.downcast_ref()? {
        rustls::Error::InvalidCertificate(_) => Some(Error::TlsCertificateError),
        rustls::Error::AlertReceived(alert) => {
            Some(Error::TlsAlertReceived { alert_id: Some((*alert).into()), alert_message: Some(format!("{alert:?}")) })
        }
        _ => None,
    }
}

struct IdentityResolver {
    table: TlsTable,
    provider: Arc<CryptoProvider>,
}

impl IdentityResolver {
    fn parse(&self, pem: &Identity) -> Result<CertifiedKey, String> {
        let chain: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(pem.chain.bytes()).collect();
        let chain = chain.ok().filter(|chain| !chain.is_empty()).ok_or("found no certificate in PEM form")?;
        let key = PrivateKeyDer::from_pem_slice(pem.key.bytes()).or(Err("found no unencrypted key in PEM form"))?;
        CertifiedKey::from_der(chain, key, &self.provider).map_err(|error| error.to_string())
    }
}

impl ResolvesClientCert for IdentityResolver {
    fn resolve(&self, _: &[&[u8]], _: &[SignatureScheme]) -> Option<Arc<CertifiedKey>> {
        let TlsTable { identity, read_identity, report_identity, .. } = self.table;
        let mut parsed = None;
        Sink::lend(&mut |pem| parsed = Some(self.parse(&pem)), |sink| read_identity(identity, sink));
        parsed?.map_err(|cause| report_identity(identity, cause.as_str().into())).ok().map(Arc::new)
    }

    fn has_certs(&self) -> bool {
        true
    }
}

impl fmt::Debug for IdentityResolver {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("IdentityResolver")
    }
}
