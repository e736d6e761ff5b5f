//! A WASI 0.3 handler that performs `/action?argument`. What does not wait is left to the 0.2 actions.

use guests::actions::{perform, print};
use wasip3::clocks::monotonic_clock::wait_for;
use wasip3::http::types::{ErrorCode, Fields, Request, Response, Scheme};
use wasip3::sockets::ip_name_lookup::resolve_addresses;
use wasip3::{wit_bindgen, wit_future, wit_stream};

struct Handler;
wasip3::http::service::export!(Handler);

impl wasip3::exports::http::handler::Guest for Handler {
    async fn handle(request: Request) -> Result<Response, ErrorCode> {
        let target = request.get_path_with_query().unwrap();
        let (action, argument) = target[1..].split_once('?').unwrap_or((&target[1..], ""));
        match action {
            "echo" => {
                let (mut input, _trailers) = Request::consume_body(request, wit_future::new(|| Ok(())).1);
                Ok(streamed(async move |mut output| {
                    loop {
                        let (status, piece) = input.read(Vec::with_capacity(1 << 18)).await;
                        if !output.write_all(piece).await.is_empty() || status == wit_bindgen::StreamResult::Dropped {
                            break;
                        }
                    }
                }))
            }
            "refuse" => Err(ErrorCode::InternalError(Some("on purpose".into()))),
            "sleep" => {
                print("sleeping\n");
                sleep(argument).await;
                Ok(text("slept".into()))
            }
            "midway" => {
                let argument = argument.to_owned();
                Ok(streamed(async move |mut output| {
                    output.write_all(b"half".into()).await;
                    sleep("50").await;
                    perform(&argument, "");
                }))
            }
            "afterwards" => {
                let argument = argument.to_owned();
                wit_bindgen::spawn_local(async move {
                    sleep(&argument).await;
                    print("finished afterwards\n");
                });
                Ok(text("answered".into()))
            }
            "file" => Ok(text(guests::files::p3::perform(argument).await)),
            "cwd" => Ok(text(wasip3::cli::environment::get_initial_cwd().unwrap_or_default())),
            "random" => Ok(text(wasip3::random::random::get_random_u64().to_string())),
            "resolve" => Ok(text(format!("{:?}", resolve_addresses(argument.into()).await))),
            "fetch" => fetch(argument).await.or_else(|error| Ok(text(format!("error: {error:?}")))),
            _ => Ok(text(perform(action, argument))),
        }
    }
}

async fn sleep(milliseconds: &str) {
    wait_for(milliseconds.parse::<u64>().unwrap() * 1_000_000).await;
}

fn streamed(write: impl AsyncFnOnce(wit_bindgen::StreamWriter<u8>) + 'static) -> Response {
    let (writer, reader) = wit_stream::new();
    let (trailers, trailers_reader) = wit_future::new(|| Ok(None));
    wit_bindgen::spawn_local(async move {
        write(writer).await;
        _ = trailers.write(Ok(None)).await;
    });
    Response::new(Fields::new(), Some(reader), trailers_reader).0
}

fn text(answer: String) -> Response {
    streamed(async move |mut output| _ = output.write_all(answer.into()).await)
}

async fn fetch(url: &str) -> Result<Response, ErrorCode> {
    let (scheme, authority) = url.split_once("://").unwrap();
    let (request, _sent) = Request::new(Fields::new(), None, wit_future::new(|| Ok(None)).1, None);
    request.set_scheme(Some(if scheme == "https" { &Scheme::Https } else { &Scheme::Http })).unwrap();
    request.set_authority(Some(authority)).unwrap();
    request.set_path_with_query(Some("")).unwrap(); // The host must send this as `/`.
    wasip3::http::client::send(request).await
}
