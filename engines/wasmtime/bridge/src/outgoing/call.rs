//! The table of OutgoingCall, which decides how one request travels, and the request's head as that route needs it.

use crate::ffi::{Object, Text};
use crate::permits::host_and_port;
use base64::prelude::{BASE64_STANDARD, Engine};
use http::header::{CONTENT_LENGTH, CONTENT_TYPE, HOST, PROXY_AUTHORIZATION, TE};
use http::request::Parts;
use http::uri::{Authority, PathAndQuery, Scheme};
use http::{HeaderValue, Request, Uri};
use wasmtime_wasi_http::Error;

/// A header that is missing is empty.
#[repr(C)]
pub struct CallSpec {
    secure: bool,
    /// An address has no brackets.
    host: Text,
    port: u16,
    method: Text,
    content_type: Text,
    content_length: Text,
    body_has_ended: bool,
}

#[repr(u8)]
#[derive(Clone, Copy, PartialEq)]
#[expect(dead_code, reason = "C++ makes these")]
pub enum Route {
    Direct,
    /// The proxy gets the request, with its whole URL.
    Forward,
    /// The proxy gets CONNECT.
    Tunnel,
    Denied,
    BadProxy,
}

#[repr(C)]
pub struct ProxySpec {
    secure: bool,
    host: Text,
    port: u16,
    /// `USER:PASSWORD`, or empty.
    credentials: Text,
}

#[repr(C)]
pub struct CallPlan {
    route: Route,
    proxy: ProxySpec,
    /// Otherwise it is HTTP/1.1, or over TLS what the server chooses.
    clear_http2: bool,
    asks_for_trailers: bool,
    has_body: bool,
}

#[repr(C)]
pub struct OpenedCall {
    plan: CallPlan,
    call: Object,
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct CallTable {
    object: Object,
    open: extern "C" fn(Object, &CallSpec) -> OpenedCall,
    may_try_again: extern "C" fn(call: Object, sent: bool) -> bool,
    close: extern "C" fn(call: Object),
}

pub struct Origin {
    pub secure: bool,
    pub host: String,
    pub port: u16,
}

pub struct Call {
    table: &'static CallTable,
    pub object: Object,
    pub route: Route,
    pub target: Origin,
    pub proxy: Origin,
    pub proxy_authorization: Option<HeaderValue>,
    pub clear_http2: bool,
    pub has_body: bool,
    /// With a whole URL, and without `Host`.
    pub head: Parts,
}

impl Call {
    pub fn open(table: &'static CallTable, mut head: Parts, body_has_ended: bool) -> Result<Self, Error> {
        head.uri = normal_url(&head.uri).ok_or(Error::HttpRequestUriInvalid)?;
        head.headers.remove(HOST);
        let secure = head.uri.scheme() == Some(&Scheme::HTTPS);
        let (host, port) = host_and_port(&head.uri);
        let header = |name| head.headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default().into();
        let spec = CallSpec {
            secure,
            host: host.into(),
            port,
            method: head.method.as_str().into(),
            content_type: header(CONTENT_TYPE),
            content_length: header(CONTENT_LENGTH),
            body_has_ended,
        };
        let OpenedCall { plan, call } = (table.open)(table.object, &spec);
        if plan.asks_for_trailers {
            head.headers.insert(TE, HeaderValue::from_static("trailers"));
        }
        Ok(Self {
            table,
            object: call,
            route: plan.route,
            target: Origin { secure, host: host.to_owned(), port },
            proxy: Origin { secure: plan.proxy.secure, host: plan.proxy.host.text().into(), port: plan.proxy.port },
            proxy_authorization: basic_authorization(plan.proxy.credentials.bytes()),
            clear_http2: plan.clear_http2,
            has_body: plan.has_body,
            head,
        })
    }

    pub fn request<B>(&self, multiplexed: bool, body: B) -> Result<Request<B>, Error> {
        let mut head = self.head.clone();
        if !multiplexed {
            let host = head.uri.authority().map_or("", Authority::as_str);
            head.headers.insert(HOST, host.parse().map_err(|_| Error::HttpRequestUriInvalid)?);
            if self.route == Route::Forward {
                if head.uri.path() == "*" {
                    return Err(Error::HttpRequestUriInvalid);
                }
                head.headers.extend(self.proxy_authorization.clone().map(|value| (PROXY_AUTHORIZATION, value)));
            } else if let Some(path) = head.uri.path_and_query() {
                head.uri = path.clone().into();
            }
        }
        Ok(Request::from_parts(head, body))
    }

    pub fn may_try_again(&self, sent: bool) -> bool {
        (self.table.may_try_again)(self.object, sent)
    }
}

impl Drop for Call {
    fn drop(&mut self) {
        (self.table.close)(self.object);
    }
}

/// Built again from the parts that the policy judges, so that a proxy cannot read another host from it.
fn normal_url(url: &Uri) -> Option<Uri> {
    let authority = url.authority()?;
    let authority = match url.port_u16() {
        None if authority.as_str() == authority.host() => authority.clone(),
        None => authority.host().parse().ok()?,
        Some(port) => format!("{}:{port}", authority.host()).parse().ok()?,
    };
    // An empty path reads as `/`.
    let path: PathAndQuery = match url.query() {
        Some(query) => format!("{}?{query}", url.path()).parse().ok()?,
        None => url.path().parse().ok()?,
    };
    if !path.as_str().starts_with('/') && path != "*" {
        return None;
    }
    Uri::builder().scheme(url.scheme()?.clone()).authority(authority).path_and_query(path).build().ok()
}

fn basic_authorization(credentials: &[u8]) -> Option<HeaderValue> {
    if credentials.is_empty() {
        return None;
    }
    format!("Basic {}", BASE64_STANDARD.encode(credentials)).parse().ok()
}
