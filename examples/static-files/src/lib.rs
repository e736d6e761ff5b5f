//! Serves the files that a Spin manifest gives this component, under any route that ends in `/...`.

use std::fs::File;
use std::io::{self, Write};
use std::path::PathBuf;

use percent_encoding::percent_decode;
use wasip2::http::types::{Fields, IncomingRequest, Method, OutgoingBody, OutgoingResponse, ResponseOutparam};

struct Files;
wasip2::http::proxy::export!(Files);

impl wasip2::exports::http::incoming_handler::Guest for Files {
    fn handle(request: IncomingRequest, out: ResponseOutparam) {
        if !matches!(request.method(), Method::Get | Method::Head) {
            return respond(out, 405, &[("allow", "GET, HEAD")], None);
        }
        let path = path_of(&request);
        let Ok((size, file)) = File::open(&path).and_then(|file| Ok((file.metadata()?.len(), file))) else {
            return respond(out, 404, &[], None);
        };
        let kind = mime_guess::from_path(&path).first_raw().unwrap_or("application/octet-stream");
        let headers = [("content-type", kind), ("content-length", &size.to_string())];
        respond(out, 200, &headers, matches!(request.method(), Method::Get).then_some(file));
    }
}

/// What the route's wildcard matched. The component sees no files but its own, so `..` leads nowhere.
fn path_of(request: &IncomingRequest) -> PathBuf {
    let matched = request.headers().get("spin-path-info").pop().unwrap_or_default();
    let path = PathBuf::from("/").join(&*percent_decode(&matched).decode_utf8_lossy());
    if path.is_dir() { path.join("index.html") } else { path }
}

fn respond(out: ResponseOutparam, status: u16, headers: &[(&str, &str)], file: Option<File>) {
    let headers: Vec<_> = headers.iter().map(|&(name, value)| (name.into(), value.into())).collect();
    let response = OutgoingResponse::new(Fields::from_list(&headers).expect("valid headers"));
    response.set_status_code(status).expect("a valid status");
    let Some(mut file) = file else { return ResponseOutparam::set(out, Ok(response)) };
    let body = response.body().expect("an unused body");
    ResponseOutparam::set(out, Ok(response));

    let mut stream = body.write().expect("an unused stream");
    let sent = io::copy(&mut file, &mut stream).and_then(|_| Write::flush(&mut stream));
    drop(stream);
    // A body that is not finished tells the client that it was cut short.
    if sent.is_ok() {
        _ = OutgoingBody::finish(body, None);
    }
}
