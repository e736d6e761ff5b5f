//! The table of NetworkPolicy, which resolves a guest's names and says where it may connect.

use crate::ffi::{Address, Object, Sink, Text};
use crate::permits::{PermitTable, SocketUse};
use futures::FutureExt;
use futures::future::{BoxFuture, ready};
use std::net::{IpAddr, SocketAddr};
use wasmtime_wasi::WasiCtx;
use wasmtime_wasi::sockets::{SocketAddrUse, WasiSocketsCtx};

#[repr(u8)]
#[derive(Clone, Copy, Debug, PartialEq)]
#[expect(dead_code, reason = "C++ makes these")]
pub enum LookupStatus {
    Found,
    Denied,
    NoSuchName,
    TryAgain,
    Failed,
}

pub type Addresses = Result<Vec<IpAddr>, LookupStatus>;

#[repr(C)]
#[derive(Clone, Copy)]
pub struct NetworkTable {
    object: Object,
    enabled: bool,
    /// Wasmtime's own lookup then finds nothing.
    restricted: bool,
    /// Otherwise the pids limit leaves none for lookups, and they hold up the thread that asks.
    has_spare_thread: bool,
    /// It may block, unless the name is an address or the network is not enabled.
    look_up: extern "C" fn(Object, name: Text, Sink<Address>) -> LookupStatus,
    /// `name` is empty for a socket, which knows only the address.
    may_connect: extern "C" fn(Object, name: Text, Address, port: u16) -> bool,
}

impl NetworkTable {
    /// The lookup is under way when this returns.
    pub fn look_up(self, name: &str) -> BoxFuture<'static, Addresses> {
        let name = name.trim_matches(['[', ']']).to_owned();
        let elsewhere = self.has_spare_thread && self.enabled && name.parse::<IpAddr>().is_err();
        let look_up = move || {
            let mut found = Vec::new();
            let mut receive = |address: Address| found.push(address.get());
            let status = Sink::lend(&mut receive, |sink| (self.look_up)(self.object, name.as_str().into(), sink));
            if status == LookupStatus::Found { Ok(found) } else { Err(status) }
        };
        if elsewhere { wasmtime_wasi::runtime::spawn_blocking(look_up).boxed() } else { ready(look_up()).boxed() }
    }

    pub fn may_connect(&self, name: &str, to: SocketAddr) -> bool {
        (self.may_connect)(self.object, name.into(), to.ip().into(), to.port())
    }

    pub fn sockets(self, permits: PermitTable) -> WasiSocketsCtx {
        let mut builder = WasiCtx::builder();
        builder.allow_tcp(self.enabled).allow_udp(self.enabled).allow_ip_name_lookup(!self.restricted);
        builder.socket_addr_check(move |address, purpose| {
            let may_reach = |purpose| permits.allows_socket(purpose, address) && self.may_connect("", address);
            Box::pin(ready(match purpose {
                SocketAddrUse::TcpConnect => may_reach(SocketUse::TcpConnect),
                SocketAddrUse::UdpSend => may_reach(SocketUse::UdpSend),
                SocketAddrUse::TcpListen => permits.allows_socket(SocketUse::TcpListen, address),
                _ => true,
            }))
        });
        std::mem::take(builder.build().sockets())
    }
}
