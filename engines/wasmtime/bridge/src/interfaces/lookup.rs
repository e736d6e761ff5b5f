//! Replaces WASI's name lookup with the network policy's.

use super::versions::{P2, P3};
use crate::host::Host;
use crate::network::{Addresses, LookupStatus};
use futures::FutureExt;
use futures::future::{BoxFuture, MaybeDone, maybe_done};
use std::pin::Pin;
use wasmtime::Result;
use wasmtime::component::{Linker, Resource, ResourceType};
use wasmtime_wasi::p2::bindings::sockets::network as p2;
use wasmtime_wasi::p2::{Network, Pollable, subscribe};
use wasmtime_wasi::p3::bindings::sockets::{ip_name_lookup as p3, types};

macro_rules! error_code {
    ($version:ident, $status:expr) => {
        match $status {
            LookupStatus::Denied => $version::ErrorCode::AccessDenied,
            LookupStatus::NoSuchName => $version::ErrorCode::NameUnresolvable,
            LookupStatus::TryAgain => $version::ErrorCode::TemporaryResolverFailure,
            LookupStatus::Found | LookupStatus::Failed => $version::ErrorCode::PermanentResolverFailure,
        }
    };
}

struct AddressStream(MaybeDone<BoxFuture<'static, Addresses>>);

impl AddressStream {
    fn next(&mut self) -> Result<Option<p2::IpAddress>, p2::ErrorCode> {
        (&mut self.0).now_or_never();
        match Pin::new(&mut self.0).output_mut() {
            None => Err(p2::ErrorCode::WouldBlock),
            Some(Ok(rest)) => Ok((!rest.is_empty()).then(|| rest.remove(0).into())),
            Some(Err(status)) => Err(error_code!(p2, status)),
        }
    }
}

#[wasmtime_wasi::async_trait]
impl Pollable for AddressStream {
    async fn ready(&mut self) {
        (&mut self.0).await;
    }
}

pub fn add_p2_to(linker: &mut Linker<Host>) -> Result<()> {
    type Stream = Resource<AddressStream>;
    let mut lookup = linker.instance(&format!("wasi:sockets/ip-name-lookup@{P2}"))?;
    lookup.resource("resolve-address-stream", ResourceType::host::<AddressStream>(), |mut store, stream| {
        Ok(store.data_mut().table.delete(Stream::new_own(stream)).map(drop)?)
    })?;
    lookup.func_wrap("resolve-addresses", |mut store, (_, name): (Resource<Network>, String)| {
        let host = store.data_mut();
        let stream = host.table.push(AddressStream(maybe_done(host.guest.network.look_up(&name))))?;
        Ok((Ok::<_, p2::ErrorCode>(stream),))
    })?;
    lookup.func_wrap("[method]resolve-address-stream.resolve-next-address", |mut store, (stream,): (Stream,)| {
        Ok((store.data_mut().table.get_mut(&stream)?.next(),))
    })?;
    lookup.func_wrap("[method]resolve-address-stream.subscribe", |mut store, (stream,): (Stream,)| {
        Ok((subscribe(&mut store.data_mut().table, stream)?,))
    })
}

pub fn add_p3_to(linker: &mut Linker<Host>) -> Result<()> {
    let mut lookup = linker.instance(&format!("wasi:sockets/ip-name-lookup@{P3}"))?;
    lookup.func_wrap_concurrent("resolve-addresses", |store, (name,): (String,)| {
        Box::pin(async move {
            let found = store.with(|mut store| store.get().guest.network.look_up(&name)).await;
            let found = found.map(|all| all.into_iter().map(types::IpAddress::from).collect::<Vec<_>>());
            Ok((found.map_err(|status| error_code!(p3, status)),))
        })
    })
}
