//! A handler that performs its path.

use wasip2::http::types::{IncomingRequest, ResponseOutparam};

struct User;
wasip2::http::proxy::export!(User);

impl wasip2::exports::http::incoming_handler::Guest for User {
    fn handle(request: IncomingRequest, out: ResponseOutparam) {
        guests::respond(out, interfaces::perform(&request.path_with_query().unwrap()[1..]).as_bytes());
    }
}
