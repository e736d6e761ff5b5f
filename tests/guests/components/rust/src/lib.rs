//! What the guests share.

pub mod actions;
pub mod files;
mod streams;

pub use streams::write_all;

use wasip2::http::types::{Fields, OutgoingBody, OutgoingResponse, ResponseOutparam};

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
