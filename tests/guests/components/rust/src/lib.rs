//! What the WASI 0.2 guests share.

pub mod actions;

use wasip2::http::types::{Fields, OutgoingBody, OutgoingResponse, ResponseOutparam};
use wasip2::io::streams::{OutputStream, StreamError};

/// Sends the head of a 200 response.
pub fn start_response(out: ResponseOutparam) -> OutgoingBody {
    let response = OutgoingResponse::new(Fields::new());
    let body = response.body().unwrap();
    ResponseOutparam::set(out, Ok(response));
    body
}

pub fn respond(out: ResponseOutparam, bytes: &[u8]) {
    let body = start_response(out);
    if write_all(&body.write().unwrap(), bytes).is_ok() {
        OutgoingBody::finish(body, None).unwrap();
    }
}

/// Writes in pieces as large as the host permits.
pub fn write_all(stream: &OutputStream, mut bytes: &[u8]) -> Result<(), StreamError> {
    while !bytes.is_empty() {
        let permitted = stream.check_write()? as usize;
        if permitted == 0 {
            stream.subscribe().block();
            continue;
        }
        let (piece, rest) = bytes.split_at(permitted.min(bytes.len()));
        stream.write(piece)?;
        bytes = rest;
    }
    Ok(())
}
