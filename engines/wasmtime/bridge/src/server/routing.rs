//! The table of a router, which gives a request to one of several handlers or answers it.

use crate::ffi::{Address, Object, Sink, Slice, Text};
use crate::permits::{Permit, Way};
use bytes::Bytes;
use http::uri::{Authority, PathAndQuery};
use http::{HeaderName, HeaderValue, Request, Response, StatusCode};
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

#[repr(C)]
pub struct RoutedHeader {
    /// Its place among the router's names.
    name: u32,
    value: Text,
}

/// With a null object every request goes to the only handler.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct RouterTable {
    object: Object,
    /// It puts the headers of its answer, or those that the request is to have instead of its own.
    route: extern "C" fn(Object, &RoutedRequest, Sink<RoutedHeader>) -> Routing,
    header_names: extern "C" fn(Object) -> Slice<Text>,
}

pub struct Router {
    table: RouterTable,
    /// Static, so that a request's copy costs nothing. None for one that HTTP cannot carry.
    names: Vec<Option<HeaderName>>,
}

pub enum Routed {
    Handler(u32),
    Answer(Response<WasiBody>),
}

pub const FROM_CLIENT: Permit = Permit { way: Way::Network, handler: 0 };

impl Router {
    pub fn new(table: RouterTable) -> Self {
        let for_good = |name: &Text| {
            let checked = HeaderName::from_bytes(name.bytes()).ok()?;
            Some(HeaderName::from_static(checked.as_str().to_owned().leak()))
        };
        let names = (!table.object.0.is_null()).then(|| (table.header_names)(table.object));
        Self { table, names: names.iter().flat_map(Slice::items).map(for_good).collect() }
    }

    pub fn route(&self, request: &mut Request<WasiBody>, client: SocketAddr, permit: Permit) -> Routed {
        let RouterTable { object, route, .. } = self.table;
        if object.0.is_null() {
            return Routed::Handler(0);
        }
        let routed = RoutedRequest {
            authority: request.uri().authority().map_or("", Authority::as_str).into(),
            path_and_query: request.uri().path_and_query().map_or("/", PathAndQuery::as_str).into(),
            client: client.ip().into(),
            client_port: client.port(),
            permit,
        };
        // The values share one buffer.
        let (mut values, mut ends) = (Vec::with_capacity(256), Vec::with_capacity(8));
        let mut receive = |header: RoutedHeader| {
            values.extend_from_slice(header.value.bytes());
            ends.push((header.name as usize, values.len()));
        };
        let routing = Sink::lend(&mut receive, |sink| route(object, &routed, sink));
        let (count, values, mut start) = (ends.len(), Bytes::from(values), 0);
        let fields = ends.into_iter().filter_map(|(name, end)| {
            let value = values.slice(std::mem::replace(&mut start, end)..end);
            self.names[name].clone().zip(HeaderValue::from_maybe_shared(value).ok())
        });

        let Ok(status) = StatusCode::from_u16(routing.status) else {
            _ = request.headers_mut().try_reserve(count);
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
