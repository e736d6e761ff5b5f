//! What caller.rs does, in WASI 0.3.

use wasip3::http::types::{ErrorCode, Fields, Request, RequestOptions, Response, Scheme};
use wasip3::{wit_bindgen, wit_future, wit_stream};

struct Caller;
wasip3::http::service::export!(Caller);

impl wasip3::exports::http::handler::Guest for Caller {
    async fn handle(request: Request) -> Result<Response, ErrorCode> {
        let answer = call(request).await.unwrap_or_else(|error| format!("{error:?}").into());
        let (mut writer, reader) = wit_stream::new();
        wit_bindgen::spawn_local(async move { _ = writer.write_all(answer).await });
        Ok(Response::new(Fields::new(), Some(reader), wit_future::new(|| Ok(None)).1).0)
    }
}

async fn call(incoming: Request) -> Result<Vec<u8>, ErrorCode> {
    let target = incoming.get_path_with_query().unwrap();
    let (scheme, rest) = target[1..].split_once("://").unwrap();
    let (authority, path) = rest.split_at(rest.find('/').unwrap());
    let (method, headers) = (incoming.get_method(), incoming.get_headers().clone());
    let options = RequestOptions::new();
    if let Some(patience) = headers.get("patience").pop() {
        let patience = Some(String::from_utf8(patience).unwrap().parse::<u64>().unwrap() * 1_000_000);
        options.set_connect_timeout(patience).unwrap();
        options.set_first_byte_timeout(patience).unwrap();
        options.set_between_bytes_timeout(patience).unwrap();
    }
    let (upload, trailers) = Request::consume_body(incoming, wit_future::new(|| Ok(())).1);
    let (request, _sent) = Request::new(headers, Some(upload), trailers, Some(options));
    request.set_method(&method).unwrap();
    request.set_scheme(Some(if scheme == "https" { &Scheme::Https } else { &Scheme::Http })).unwrap();
    request.set_authority(Some(authority)).unwrap();
    request.set_path_with_query(Some(path)).unwrap();

    let response = wasip3::http::client::send(request).await?;
    let status = response.get_status_code();
    let (body, trailers) = Response::consume_body(response, wit_future::new(|| Ok(())).1);
    let bytes = body.collect().await;
    let trailers = trailers.await?.map(|fields| fields.copy_all());
    let lines = trailers.into_iter().flatten().map(|(name, value)| format!("{name}: {}\n", value.escape_ascii()));
    Ok([format!("{status}\n{}\n", lines.collect::<String>()).into(), bytes].concat())
}
