//! For `/COUNT/SCHEME/AUTHORITY`, gets that server's `/` so many times, and answers with the last body. It does nothing
//! else, so that its time is that of the calls.

use wasip2::http::outgoing_handler;
use wasip2::http::types::{Fields, IncomingRequest, OutgoingRequest, ResponseOutparam, Scheme};

struct Fetcher;
wasip2::http::proxy::export!(Fetcher);

impl wasip2::exports::http::incoming_handler::Guest for Fetcher {
    fn handle(request: IncomingRequest, out: ResponseOutparam) {
        let target = request.path_with_query().unwrap();
        let [_, count, scheme, authority] = target.split('/').collect::<Vec<_>>()[..] else {
            return guests::respond(out, b"ready");
        };
        let mut body = Vec::new();
        for _ in 0..count.parse().unwrap() {
            body = fetch(if scheme == "https" { &Scheme::Https } else { &Scheme::Http }, authority).unwrap_or_default();
        }
        guests::respond(out, &body);
    }
}

fn fetch(scheme: &Scheme, authority: &str) -> Option<Vec<u8>> {
    let request = OutgoingRequest::new(Fields::new());
    request.set_scheme(Some(scheme)).ok()?;
    request.set_authority(Some(authority)).ok()?;
    request.set_path_with_query(Some("/")).ok()?;
    let pending = outgoing_handler::handle(request, None).ok()?;
    pending.subscribe().block();
    let response = pending.get()?.ok()?.ok()?;
    let body = response.consume().ok()?;
    let (stream, mut bytes) = (body.stream().ok()?, Vec::new());
    while let Ok(piece) = stream.blocking_read(4096) {
        bytes.extend(piece);
    }
    Some(bytes)
}
