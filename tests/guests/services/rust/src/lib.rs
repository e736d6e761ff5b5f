//! The service in axum, on WASI 0.3.

mod redis;
mod system;

use axum::Router;
use axum::body::{Body, Bytes};
use axum::extract::Query;
use axum::http::{Request, StatusCode, header};
use axum::response::IntoResponse;
use axum::routing::{get, post};
use futures_util::{StreamExt, TryStreamExt, stream};
use http_body_util::{BodyExt, Empty};
use std::collections::HashMap;
use std::convert::Infallible;
use std::hint::black_box;
use std::sync::Mutex;
use system::{append, print, sleep};
use tower_service::Service;
use wasip3::http::types::{self, ErrorCode};
use wasip3::http_compat::*;

type Arguments = Query<HashMap<String, String>>;
type Failure = (StatusCode, String);

struct Handler;
wasip3::http::service::export!(Handler);

impl wasip3::exports::http::handler::Guest for Handler {
    async fn handle(request: types::Request) -> Result<types::Response, ErrorCode> {
        let mut routes = Router::new()
            .route("/", get("hello\n"))
            .route("/sleep", get(sleeping))
            .route("/events", get(events))
            .route("/bytes", get(async |query: Arguments| vec![b'x'; number(&query, "count")]))
            .route("/upload", post(upload))
            .route("/allocate", get(allocate))
            .route("/leak", get(leak))
            .route("/fields", get(fields))
            .route("/log", get(log))
            .route("/call", get(call))
            .route("/fail", get((StatusCode::INTERNAL_SERVER_ERROR, "on purpose")))
            .route("/write", get(write))
            .route("/redis", get(increment));
        let Ok(response) = routes.call(http_from_wasi_request(request)?).await;
        http_into_wasi_response(response)
    }
}

fn number(query: &Arguments, name: &str) -> usize {
    query.get(name).map_or(0, |value| value.parse().unwrap())
}

fn bad_gateway(error: impl std::fmt::Debug) -> Failure {
    (StatusCode::BAD_GATEWAY, format!("{error:?}"))
}

async fn sleeping(query: Arguments) -> String {
    sleep(number(&query, "ms")).await;
    format!("slept {}", number(&query, "ms"))
}

async fn events(query: Arguments) -> impl IntoResponse {
    let pause = number(&query, "ms");
    let events = stream::iter(0..number(&query, "count")).then(move |index| async move {
        sleep(if index == 0 { 0 } else { pause }).await;
        Ok::<_, Infallible>(format!("data: {index}\n\n"))
    });
    ([(header::CONTENT_TYPE, "text/event-stream")], Body::from_stream(events))
}

async fn upload(body: Body) -> Result<String, StatusCode> {
    let length = body.into_data_stream().try_fold(0, |sum, piece| std::future::ready(Ok(sum + piece.len()))).await;
    length.map(|length| length.to_string()).or(Err(StatusCode::BAD_REQUEST))
}

async fn allocate(query: Arguments) -> String {
    let memory = black_box(vec![1_u8; number(&query, "mib") << 20]);
    sleep(number(&query, "ms")).await;
    format!("allocated {}", memory.len() >> 20)
}

async fn leak(query: Arguments) -> String {
    static LEAKED: Mutex<Vec<Vec<u8>>> = Mutex::new(Vec::new());
    let mut leaked = LEAKED.lock().unwrap();
    leaked.push(vec![1; number(&query, "mib") << 20]);
    format!("leaked {}", leaked.iter().map(Vec::len).sum::<usize>() >> 20)
}

async fn fields(query: Arguments) -> String {
    let header = [("padding".into(), vec![b'x'; 4000])];
    let made: Vec<_> = (0..number(&query, "count")).map(|_| types::Fields::from_list(&header).unwrap()).collect();
    format!("made {}", made.len())
}

async fn log(query: Arguments) -> String {
    let padding = "x".repeat(number(&query, "bytes"));
    for index in 0..number(&query, "lines") {
        print(format!("line {index} {padding}\n")).await;
    }
    format!("logged {}", number(&query, "lines"))
}

async fn call(query: Arguments) -> Result<(StatusCode, Bytes), Failure> {
    for _ in 1..number(&query, "times") {
        fetch(&query["url"]).await.map_err(bad_gateway)?;
    }
    fetch(&query["url"]).await.map_err(bad_gateway)
}

async fn fetch(url: &str) -> Result<(StatusCode, Bytes), ErrorCode> {
    let request = Request::get(url).body(Empty::<Bytes>::new()).or(Err(ErrorCode::HttpRequestUriInvalid))?;
    let response = http_from_wasi_response(wasip3::http::client::send(http_into_wasi_request(request)?).await?)?;
    Ok((response.status(), response.into_body().collect().await?.to_bytes()))
}

async fn write(query: Arguments) -> String {
    for index in 0..number(&query, "count") {
        append(&query["path"], format!("{index}\n")).await;
        sleep(number(&query, "ms")).await;
    }
    append(&query["path"], "finally\n".into()).await;
    format!("wrote {}", number(&query, "count"))
}

async fn increment(query: Arguments) -> Result<String, Failure> {
    redis::increment(&query["key"]).await.map_err(bad_gateway)
}
