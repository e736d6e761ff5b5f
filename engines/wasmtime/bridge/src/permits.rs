//! The table that says where one of an app's components may connect, before the container's network policy is asked.

use crate::ffi::{Address, Object, Text};
use http::Uri;
use http::uri::Scheme;
use std::net::SocketAddr;

/// Where an outgoing HTTP request goes.
#[repr(u8)]
#[derive(Clone, Copy, PartialEq)]
#[expect(dead_code, reason = "C++ makes these")]
pub enum Way {
    Network,
    Denied,
    /// Through this server's routes.
    OwnRoutes,
    /// Straight to one of its handlers.
    Handler,
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Permit {
    pub way: Way,
    pub handler: u32,
}

#[repr(u8)]
pub enum SocketUse {
    TcpConnect,
    TcpListen,
    UdpSend,
}

/// With a null object everything is left to the network policy.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct PermitTable {
    object: Object,
    /// An address has no brackets.
    call: extern "C" fn(Object, secure: bool, host: Text, port: u16) -> Permit,
    socket: extern "C" fn(Object, SocketUse, Address, port: u16) -> bool,
}

impl PermitTable {
    pub fn for_call(&self, url: &Uri) -> Permit {
        if self.object.0.is_null() {
            return Permit { way: Way::Network, handler: 0 };
        }
        let (host, port) = host_and_port(url);
        (self.call)(self.object, url.scheme() == Some(&Scheme::HTTPS), host.into(), port)
    }

    pub fn allows_socket(&self, purpose: SocketUse, address: SocketAddr) -> bool {
        self.object.0.is_null() || (self.socket)(self.object, purpose, address.ip().into(), address.port())
    }
}

/// What every policy judges, and what is then dialled.
pub fn host_and_port(url: &Uri) -> (&str, u16) {
    let usual_port = if url.scheme() == Some(&Scheme::HTTPS) { 443 } else { 80 };
    (url.host().unwrap_or_default().trim_matches(['[', ']']), url.port_u16().unwrap_or(usual_port))
}
