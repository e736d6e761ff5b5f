//! The app on the SDKs 6 and 7, as a component that handles WASI 0.3's HTTP.

mod actions;

use std::net::TcpStream;
use std::time::Duration;

use actions::{text, Outcome, Query};
use serde_json::{json, Value};
use spin_sdk::http::body::IncomingBodyExt;
use spin_sdk::http::{self, HeaderMap, HeaderName, HeaderValue, IntoResponse, Request, StatusCode};
use spin_sdk::{http_service, key_value, pg, redis, sqlite, time, variables};

actions::define_conversions!();

#[http_service]
async fn handle(request: Request) -> impl IntoResponse {
    let (kind, body) = match Query::of_action(request.uri().query().unwrap_or_default()) {
        None => ("text/plain", actions::HELLO.into()),
        Some(query) => ("application/json", actions::reply(Box::pin(act(&query, request)).await)),
    };
    let content_type = (HeaderName::from_static("content-type"), HeaderValue::from_static(kind));
    (StatusCode::OK, HeaderMap::from_iter([content_type]), body)
}

fn headers(map: &HeaderMap) -> Value {
    actions::headers(map.iter().map(|(name, value)| (name.as_str(), value.as_bytes())))
}

async fn act(query: &Query, request: Request) -> Outcome {
    let store = || key_value::Store::open(query.get_or("store", "default"));
    Ok(match query.get("do") {
        "echo" => {
            let (head, body) = request.into_parts();
            json!({
                "method": head.method.as_str(),
                "url": head.uri.to_string(),
                "headers": headers(&head.headers),
                "body": text(body.bytes().await?),
            })
        }
        "variable" => variables::get(query.get("name")).await?.into(),
        "kv-get" => store().await?.get(query.get("key")).await?.map(text).into(),
        "kv-set" => store().await?.set(query.get("key"), query.get("value")).await?.into(),
        "kv-delete" => store().await?.delete(query.get("key")).await?.into(),
        "kv-keys" => store().await?.get_keys().await.collect().await?.into(),
        "sqlite" => {
            let parameters = query.all("param").map(|each| sqlite::Value::Text(each.into()));
            let connection = sqlite::Connection::open(query.get_or("database", "default")).await?;
            let rows = connection.execute(query.get("sql"), parameters).await?.collect().await?;
            rows.iter().map(|row| row.values.iter().map(sqlite_value).collect::<Value>()).collect()
        }
        "redis" => {
            let arguments = query.all("arg").map(|each| redis::RedisParameter::Binary(each.into()));
            let connection = redis::Connection::open(query.get("address")).await?;
            connection.execute(query.get("command"), arguments).await?.into_iter().map(redis_value).collect()
        }
        "postgres" => {
            let parameters: Vec<_> = query.all("param").map(|each| pg::ParameterValue::Str(each.into())).collect();
            let connection = pg::Connection::open(query.get("address")).await?;
            let result = connection.query(query.get("sql"), parameters).await?;
            let width = result.columns().len();
            let rows = result.collect().await?;
            rows.iter().map(|row| (0..width).map(|column| postgres_value(&row[column])).collect::<Value>()).collect()
        }
        "fetch" => fetch(query, request).await?,
        "connect" => TcpStream::connect(query.get("address")).map(|_| Value::Null)?,
        "sleep" => {
            time::sleep(Duration::from_millis(query.get("ms").parse()?)).await;
            Value::Null
        }
        _ => actions::act(query)?,
    })
}

async fn fetch(query: &Query, request: Request) -> Outcome {
    let (head, body) = request.into_parts();
    let call = Request::builder().method(head.method).uri(query.get("url"));
    let call = query.headers().fold(call, |call, (name, value)| call.header(name, value));
    let (head, body) = http::send(call.body(http::FullBody::new(body.bytes().await?))?).await?.into_parts();
    Ok(json!({"status": head.status.as_u16(), "headers": headers(&head.headers), "body": text(body.bytes().await?)}))
}
