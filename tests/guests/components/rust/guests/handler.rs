//! A WASI 0.2 handler that performs `/action?argument`.

use guests::actions::{perform, print, sleep};
use guests::{respond, start_response, write_all};
use wasip2::http::types::{ErrorCode, IncomingRequest, OutgoingBody, ResponseOutparam};

struct Handler;
wasip2::http::proxy::export!(Handler);

impl wasip2::exports::http::incoming_handler::Guest for Handler {
    fn handle(request: IncomingRequest, out: ResponseOutparam) {
        let target = request.path_with_query().unwrap();
        let (action, argument) = target[1..].split_once('?').unwrap_or((&target[1..], ""));
        match action {
            "echo" => echo(&request, start_response(out)),
            "checksum" => {
                sleep(argument);
                respond(out, adler32(&request).to_string().as_bytes());
            }
            "silent" => {}
            "refuse" => ResponseOutparam::set(out, Err(ErrorCode::InternalError(Some("on purpose".into())))),
            "endless" => {
                let body = start_response(out);
                let stream = body.write().unwrap();
                while write_all(&stream, &[0; 1 << 16]).is_ok() {}
            }
            "midway" => {
                let body = start_response(out);
                write_all(&body.write().unwrap(), b"half").unwrap();
                sleep("50");
                perform(argument, "");
            }
            "afterwards" => {
                respond(out, b"answered");
                sleep(argument);
                print("finished afterwards\n");
            }
            _ => respond(out, perform(action, argument).as_bytes()),
        }
    }
}

fn echo(request: &IncomingRequest, body: OutgoingBody) {
    let incoming = request.consume().unwrap();
    let (input, output) = (incoming.stream().unwrap(), body.write().unwrap());
    while let Ok(piece) = input.blocking_read(1 << 20) {
        if write_all(&output, &piece).is_err() {
            return;
        }
    }
    drop(output);
    OutgoingBody::finish(body, None).unwrap();
}

fn adler32(request: &IncomingRequest) -> u32 {
    let incoming = request.consume().unwrap();
    let input = incoming.stream().unwrap();
    let (mut low, mut high) = (1, 0);
    while let Ok(piece) = input.blocking_read(1 << 20) {
        for byte in piece {
            low = (low + u32::from(byte)) % 65521;
            high = (high + low) % 65521;
        }
    }
    high << 16 | low
}
