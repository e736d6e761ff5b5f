//! A WASI 0.2 handler that sends `METHOD /URL` on as `METHOD URL`, with its headers and its body. The header `patience`
//! sets every time-out, in milliseconds. It answers with the status, the trailers, an empty line and the body.

use guests::{respond, write_all};
use wasip2::http::outgoing_handler;
use wasip2::http::types::*;
use wasip2::io::streams::StreamError;

struct Caller;
wasip2::http::proxy::export!(Caller);

impl wasip2::exports::http::incoming_handler::Guest for Caller {
    fn handle(request: IncomingRequest, out: ResponseOutparam) {
        respond(out, &call(&request).unwrap_or_else(|error| format!("{error:?}").into()));
    }
}

fn call(incoming: &IncomingRequest) -> Result<Vec<u8>, ErrorCode> {
    let target = incoming.path_with_query().unwrap();
    let (scheme, rest) = target[1..].split_once("://").unwrap();
    let (authority, path) = rest.split_at(rest.find('/').unwrap());
    let options = RequestOptions::new();
    if let Some(patience) = incoming.headers().get("patience").pop() {
        let patience = Some(String::from_utf8(patience).unwrap().parse::<u64>().unwrap() * 1_000_000);
        options.set_connect_timeout(patience).unwrap();
        options.set_first_byte_timeout(patience).unwrap();
        options.set_between_bytes_timeout(patience).unwrap();
    }
    let request = OutgoingRequest::new(incoming.headers().clone());
    request.set_method(&incoming.method()).unwrap();
    request.set_scheme(Some(if scheme == "https" { &Scheme::Https } else { &Scheme::Http })).unwrap();
    request.set_authority(Some(authority)).unwrap();
    request.set_path_with_query(Some(path)).unwrap();

    let upload = request.body().unwrap();
    let pending = outgoing_handler::handle(request, Some(options))?;
    let output = upload.write().unwrap();
    read(&incoming.consume().unwrap(), |piece| _ = write_all(&output, piece))?;
    drop(output);
    _ = OutgoingBody::finish(upload, None);

    pending.subscribe().block();
    let response = pending.get().unwrap().unwrap()?;
    let (body, mut bytes) = (response.consume().unwrap(), Vec::new());
    read(&body, |piece| bytes.extend(piece))?;
    let trailers = IncomingBody::finish(body);
    trailers.subscribe().block();
    let trailers = trailers.get().unwrap().unwrap()?.map(|fields| fields.entries());
    let lines = trailers.into_iter().flatten().map(|(name, value)| format!("{name}: {}\n", value.escape_ascii()));
    Ok([format!("{}\n{}\n", response.status(), lines.collect::<String>()).into(), bytes].concat())
}

fn read(body: &IncomingBody, mut receive: impl FnMut(&[u8])) -> Result<(), ErrorCode> {
    let stream = body.stream().unwrap();
    loop {
        match stream.blocking_read(1 << 16) {
            Ok(piece) => receive(&piece),
            Err(StreamError::Closed) => return Ok(()),
            Err(StreamError::LastOperationFailed(error)) => return Err(http_error_code(&error).unwrap()),
        }
    }
}
