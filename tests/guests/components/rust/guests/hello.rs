//! Answers every request with a greeting.

use wasip2::http::types::{IncomingRequest, ResponseOutparam};

struct Hello;
wasip2::http::proxy::export!(Hello);

impl wasip2::exports::http::incoming_handler::Guest for Hello {
    fn handle(_: IncomingRequest, out: ResponseOutparam) {
        guests::respond(out, b"hello\n");
    }
}
