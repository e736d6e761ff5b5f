//! A small HTTP service: a greeting at `/`, and a probe for Kubernetes at `/healthz`.

use std::io::Write;
use wasip2::cli::environment::get_environment;
use wasip2::http::types::{Fields, IncomingRequest, OutgoingBody, OutgoingResponse, ResponseOutparam};

struct Service;
wasip2::http::proxy::export!(Service);

impl wasip2::exports::http::incoming_handler::Guest for Service {
    fn handle(request: IncomingRequest, out: ResponseOutparam) {
        let target = request.path_with_query().unwrap_or_default();
        match target.split('?').next() {
            Some("/") => respond(out, 200, &format!("Hello from {}\n", pod_name())),
            Some("/healthz") => respond(out, 200, "ok\n"),
            _ => respond(out, 404, "not found\n"),
        }
    }
}

fn pod_name() -> String {
    let hostname = get_environment().into_iter().find(|(name, _)| name == "HOSTNAME");
    hostname.map_or("WebAssembly".into(), |(_, value)| value)
}

fn respond(out: ResponseOutparam, status: u16, text: &str) {
    let headers = Fields::from_list(&[
        ("content-type".into(), "text/plain".into()),
        ("content-length".into(), text.len().to_string().into()),
    ]);
    let response = OutgoingResponse::new(headers.expect("valid headers"));
    response.set_status_code(status).expect("a valid status");
    let body = response.body().expect("an unused body");
    ResponseOutparam::set(out, Ok(response));

    // Writing fails only when the client has left.
    let written = body.write().expect("an unused stream").write_all(text.as_bytes());
    if written.is_ok() {
        _ = OutgoingBody::finish(body, None);
    }
}
