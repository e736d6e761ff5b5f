//! A guest's call to its own server, which needs no connection.

use super::exchange::{Arrival, Label, dispatch};
use super::state::Server;
use crate::host::{Called, OWN_SERVER};
use crate::permits::Permit;
use crate::telemetry::Watch;
use futures::channel::oneshot;
use http::header::HOST;
use http::uri::{Authority, Scheme};
use http::{Request, Uri};
use http_body_util::BodyExt;
use std::net::{Ipv4Addr, SocketAddr};
use wasmtime_wasi_http::{Error, WasiBody};

pub fn accept_calls(server: &'static Server) {
    _ = OWN_SERVER.set(Box::new(move |request, permit, depth| Box::new(call(server, request, permit, depth))));
}

async fn call(
    server: &'static Server,
    mut request: Request<WasiBody>,
    permit: Permit,
    depth: u32,
) -> Result<Called, Error> {
    if depth > server.spec.settings.deepest_chain {
        return Err(Error::LoopDetected);
    }
    *request.uri_mut() = own_url(request.uri()).ok_or(Error::HttpRequestUriInvalid)?;
    request.headers_mut().remove(HOST);

    // A task of its own, since one store cannot run inside another's turn.
    let answering = wasmtime_wasi::runtime::spawn(async move {
        let (id, client) = (server.next_request_id(), SocketAddr::from((Ipv4Addr::UNSPECIFIED, 0)));
        let watch = Watch::begin(&mut request, id, client.ip());
        let label = Label::of(server, id, &request, &watch);
        let (delivered, delivery) = oneshot::channel::<()>();
        let arrival = Arrival { client, permit, depth, is_probe: false, uploader: None };
        let (response, turn) = dispatch(label, request, arrival, delivery).await;
        let hold_until_read = move |error| {
            let _held = (&turn, &delivered);
            error
        };
        watch.answer(response).map(|body| body.map_err(hold_until_read).boxed_unsync())
    });
    Ok((answering.await, Box::new(async { Ok(()) })))
}

/// SDKs give a URL that has only a path an authority without a host.
fn own_url(url: &Uri) -> Option<Uri> {
    let authority = url.authority().filter(|authority| !authority.host().is_empty()).cloned();
    let authority = authority.unwrap_or_else(|| Authority::from_static("localhost"));
    let path = url.path_and_query().filter(|path| path.path().starts_with('/'))?.clone();
    Uri::builder().scheme(Scheme::HTTP).authority(authority).path_and_query(path).build().ok()
}
