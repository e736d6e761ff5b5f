//! Wraps WASI's name lookup when hosts are limited. The policy sees each name and its addresses, and so can judge the
//! socket that connects to one of them next.

use crate::host::Host;
use wasmtime::Result;
use wasmtime::component::{Accessor, HasSelf, Linker, Resource};
use wasmtime_wasi::p2::bindings::sockets::ip_name_lookup::{self as p2, ResolveAddressStream};
use wasmtime_wasi::p2::bindings::sockets::network::{self, ErrorCode, IpAddress};
use wasmtime_wasi::p2::{DynPollable, Network, SocketError};
use wasmtime_wasi::p3::bindings::sockets::{ip_name_lookup as p3, types};
use wasmtime_wasi::sockets::{WasiSockets, WasiSocketsView};

pub fn restrict(linker: &mut Linker<Host>, concurrent: bool) -> Result<()> {
    linker.allow_shadowing(true);
    p2::add_to_linker::<_, HasSelf<Host>>(linker, |host| host)?;
    if concurrent {
        p3::add_to_linker::<_, HasSelf<Host>>(linker, |host| host)?;
    }
    Ok(())
}

impl p2::Host for Host {
    fn resolve_addresses(
        &mut self,
        network: Resource<Network>,
        name: String,
    ) -> Result<Resource<ResolveAddressStream>, SocketError> {
        if !self.network().may_resolve(&name) {
            return Err(ErrorCode::AccessDenied.into());
        }
        let stream = self.sockets().resolve_addresses(network, name.clone())?;
        self.lookups.insert(stream.rep(), name);
        Ok(stream)
    }
}

impl p2::HostResolveAddressStream for Host {
    fn resolve_next_address(
        &mut self,
        stream: Resource<ResolveAddressStream>,
    ) -> Result<Option<IpAddress>, SocketError> {
        let key = stream.rep();
        let next = self.sockets().resolve_next_address(stream)?;
        if let (Some(name), Some(address)) = (self.lookups.get(&key), next) {
            let address = match address {
                IpAddress::Ipv4(parts) => <[u8; 4]>::from(parts).into(),
                IpAddress::Ipv6(parts) => <[u16; 8]>::from(parts).into(),
            };
            self.network().resolved(name, address);
        }
        Ok(next)
    }

    fn subscribe(&mut self, stream: Resource<ResolveAddressStream>) -> Result<Resource<DynPollable>> {
        p2::HostResolveAddressStream::subscribe(&mut self.sockets(), stream)
    }

    fn drop(&mut self, stream: Resource<ResolveAddressStream>) -> Result<()> {
        self.lookups.remove(&stream.rep());
        p2::HostResolveAddressStream::drop(&mut self.sockets(), stream)
    }
}

// The bindings convert errors through this interface.
impl network::Host for Host {
    fn convert_error_code(&mut self, error: SocketError) -> Result<ErrorCode> {
        error.downcast()
    }

    fn network_error_code(&mut self, error: Resource<network::Error>) -> Result<Option<ErrorCode>> {
        self.sockets().network_error_code(error)
    }
}

impl network::HostNetwork for Host {
    fn drop(&mut self, network: Resource<Network>) -> Result<()> {
        network::HostNetwork::drop(&mut self.sockets(), network)
    }
}

impl p3::Host for Host {}

impl p3::HostWithStore<Host> for HasSelf<Host> {
    async fn resolve_addresses(
        store: &Accessor<Host, Self>,
        name: String,
    ) -> Result<Result<Vec<types::IpAddress>, p3::ErrorCode>> {
        let network = store.with(|mut access| access.get().network());
        if !network.may_resolve(&name) {
            return Ok(Err(p3::ErrorCode::AccessDenied));
        }
        let found =
            WasiSockets::resolve_addresses(&store.with_getter::<WasiSockets>(Host::sockets), name.clone()).await?;
        for &address in found.iter().flatten() {
            network.resolved(&name, address.into());
        }
        Ok(found)
    }
}
