//! Answers every request with 1 MiB that it makes afresh.

use wasip2::http::types::{IncomingRequest, ResponseOutparam};

struct Megabyte;
wasip2::http::proxy::export!(Megabyte);

impl wasip2::exports::http::incoming_handler::Guest for Megabyte {
    fn handle(_: IncomingRequest, out: ResponseOutparam) {
        guests::respond(out, &vec![b'x'; 1 << 20]);
    }
}
