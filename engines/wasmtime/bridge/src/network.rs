//! Asks C++ where a guest may connect.

use crate::ffi::Text;
use std::ffi::c_void;
use std::net::{IpAddr, SocketAddr};
use wasmtime_wasi::WasiCtx;
use wasmtime_wasi::sockets::{SocketAddrUse, WasiSocketsCtx};

type Address = [u8; 16];

fn as_ipv6(address: IpAddr) -> Address {
    match address {
        IpAddr::V4(address) => address.to_ipv6_mapped().octets(),
        IpAddr::V6(address) => address.octets(),
    }
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Network {
    pub enabled: bool,
    pub restricted: bool,
    policy: *mut c_void,
    may_resolve: extern "C" fn(*mut c_void, Text) -> bool,
    resolved: extern "C" fn(*mut c_void, Text, &Address),
    may_connect: extern "C" fn(*mut c_void, Text, &Address, u16) -> bool,
}

// SAFETY: bridge.h has the policy outlive the guest and accept calls from any thread.
unsafe impl Send for Network {}
unsafe impl Sync for Network {}

impl Network {
    /// An address written out involves no resolver, and is judged when the guest connects to it.
    pub fn may_resolve(&self, name: &str) -> bool {
        let is_address = || name.trim_matches(['[', ']']).parse::<IpAddr>().is_ok();
        self.enabled && (!self.restricted || is_address() || (self.may_resolve)(self.policy, name.as_bytes().into()))
    }

    pub fn resolved(&self, name: &str, address: IpAddr) {
        (self.resolved)(self.policy, name.as_bytes().into(), &as_ipv6(address));
    }

    /// `name` is empty for a socket, which knows only the address.
    pub fn may_connect(&self, name: &str, to: SocketAddr) -> bool {
        !self.restricted || (self.may_connect)(self.policy, name.as_bytes().into(), &as_ipv6(to.ip()), to.port())
    }

    pub fn sockets(self) -> WasiSocketsCtx {
        let mut builder = WasiCtx::builder();
        builder.allow_tcp(self.enabled).allow_udp(self.enabled).allow_ip_name_lookup(self.enabled);
        builder.socket_addr_check(move |address, purpose| {
            let outgoing = matches!(purpose, SocketAddrUse::TcpConnect | SocketAddrUse::UdpSend);
            Box::pin(std::future::ready(!outgoing || self.may_connect("", address)))
        });
        std::mem::take(builder.build().sockets())
    }
}
