//! The app on the SDKs 3 and 5, as a core module that handles WASI 0.2's HTTP.

mod actions;

use std::net::SocketAddrV4;
use std::thread;
use std::time::Duration;

use actions::{headers, text, Outcome, Query};
use serde_json::{json, Value};
use spin_sdk::http::{self, Method, Request, Response};
use spin_sdk::{http_component, key_value, pg3 as pg, redis, sqlite, variables};
use wasi::sockets::network::{IpAddressFamily, IpSocketAddress, Ipv4SocketAddress};
use wasi::sockets::{instance_network::instance_network, tcp_create_socket::create_tcp_socket};

actions::define_conversions!();

#[http_component]
async fn handle(request: Request) -> Response {
    let (kind, body) = match Query::of_action(request.query()) {
        None => ("text/plain", actions::HELLO.into()),
        Some(query) => ("application/json", actions::reply(act(&query, request).await)),
    };
    Response::builder().status(200).header("content-type", kind).body(body).build()
}

async fn act(query: &Query, request: Request) -> Outcome {
    let store = || key_value::Store::open(query.get_or("store", "default"));
    Ok(match query.get("do") {
        "echo" => json!({
            "method": request.method().to_string(),
            "url": request.uri(),
            "headers": headers(request.headers().map(|(name, value)| (name, value.as_bytes()))),
            "body": text(request.body()),
        }),
        "variable" => variables::get(query.get("name"))?.into(),
        "kv-get" => store()?.get(query.get("key"))?.map(text).into(),
        "kv-set" => store()?.set(query.get("key"), query.get("value").as_bytes())?.into(),
        "kv-delete" => store()?.delete(query.get("key"))?.into(),
        "kv-keys" => store()?.get_keys()?.into(),
        "sqlite" => {
            let parameters: Vec<_> = query.all("param").map(|each| sqlite::Value::Text(each.into())).collect();
            let connection = sqlite::Connection::open(query.get_or("database", "default"))?;
            let rows = connection.execute(query.get("sql"), &parameters)?.rows;
            rows.iter().map(|row| row.values.iter().map(sqlite_value).collect::<Value>()).collect()
        }
        "redis" => {
            let arguments: Vec<_> = query.all("arg").map(|each| redis::RedisParameter::Binary(each.into())).collect();
            let connection = redis::Connection::open(query.get("address"))?;
            connection.execute(query.get("command"), &arguments)?.into_iter().map(redis_value).collect()
        }
        "postgres" => {
            let parameters: Vec<_> = query.all("param").map(|each| pg::ParameterValue::Str(each.into())).collect();
            let rows = pg::Connection::open(query.get("address"))?.query(query.get("sql"), &parameters)?.rows;
            rows.iter().map(|row| row.iter().map(postgres_value).collect::<Value>()).collect()
        }
        "fetch" => fetch(query, request).await?,
        "connect" => connect(query.get("address").parse()?)?,
        "sleep" => {
            thread::sleep(Duration::from_millis(query.get("ms").parse()?));
            Value::Null
        }
        _ => actions::act(query)?,
    })
}

async fn fetch(query: &Query, request: Request) -> Outcome {
    let method: Method = request.method().clone();
    let mut call = Request::new(method, query.get("url"));
    query.headers().for_each(|(name, value)| call.set_header(name, value));
    *call.body_mut() = request.into_body();
    let response: Response = http::send(call).await?;
    let headers = headers(response.headers().map(|(name, value)| (name, value.as_bytes())));
    Ok(json!({"status": response.status(), "headers": headers, "body": text(response.body())}))
}

/// Preview 1 cannot connect, so the standard library does not.
fn connect(address: SocketAddrV4) -> Outcome {
    let socket = create_tcp_socket(IpAddressFamily::Ipv4)?;
    let remote = Ipv4SocketAddress { address: address.ip().octets().into(), port: address.port() };
    socket.start_connect(&instance_network(), IpSocketAddress::Ipv4(remote))?;
    socket.subscribe().block();
    socket.finish_connect()?;
    Ok(Value::Null)
}
