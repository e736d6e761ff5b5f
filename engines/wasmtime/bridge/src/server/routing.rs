//! The table of a router, which gives a request to one of several handlers or answers it.

use crate::ffi::{Address, Object, Sink, Text};
use crate::permits::{Permit, Way};
use crate::telemetry::HeaderField;
use bytes::Bytes;
use http::uri::{Authority, PathAndQuery};
use http::{Request, Response, StatusCode};
use http_body_util::{BodyExt, Full};
use std::net::SocketAddr;
use wasmtime_wasi_http::WasiBody;

#[repr(C)]
pub struct RoutedRequest {
    authority: Text,
    path_and_query: Text,
    client: Address,
    client_port: u16,
    /// How a guest's call came. For a client's request the way is the network.
    permit: Permit,
}

#[repr(C)]
pub struct Routing {
    /// Zero if the request goes to `handler`.
    status: u16,
    handler: u32,
    body: Text,
}

/// With a null object every request goes to the only handler.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct RouterTable {
    object: Object,
    /// It puts the headers of its answer, or those that the request is to have instead of its own.
    route: extern "C" fn(Object, &RoutedRequest, Sink<HeaderField>) -> Routing,
}

pub enum Routed {
    Handler(u32),
    Answer(Response<WasiBody>),
}

pub const FROM_CLIENT: Permit = Permit { way: Way::Network, handler: 0 };

impl RouterTable {
    pub fn route(&self, request: &mut Request<WasiBody>, client: SocketAddr, permit: Permit) -> Routed {
        if self.object.0.is_null() {
            return Routed::Handler(0);
        }
        let routed = RoutedRequest {
            authority: request.uri().authority().map_or("", Authority::as_str).into(),
            path_and_query: request.uri().path_and_query().map_or("/", PathAndQuery::as_str).into(),
            client: client.ip().into(),
            client_port: client.port(),
            permit,
        };
        let mut fields = Vec::with_capacity(8);
        let mut receive = |field: HeaderField| fields.extend(field.to_header());
        let routing = Sink::lend(&mut receive, |sink| (self.route)(self.object, &routed, sink));

        let Ok(status) = StatusCode::from_u16(routing.status) else {
            _ = request.headers_mut().try_reserve(fields.len());
            for (name, value) in fields {
                _ = request.headers_mut().try_insert(name, value);
            }
            return Routed::Handler(routing.handler);
        };
        let mut response = Response::new(full_body(Bytes::copy_from_slice(routing.body.bytes())));
        *response.status_mut() = status;
        for (name, value) in fields {
            _ = response.headers_mut().try_append(name, value);
        }
        Routed::Answer(response)
    }
}

pub fn full_body(bytes: Bytes) -> WasiBody {
    Full::new(bytes).map_err(|never| match never {}).boxed_unsync()
}
