//! A store in a Redis. All of a container's requests share one connection, which is made when one needs it.
//!
//! A command is never sent twice, since the first may have counted.

use super::request::{Reply, Request, StoreError};
use super::table::StoreTable;
use crate::ffi::{Object, Sink, Text};
use crate::outgoing::{Client, Origin};
use futures::future::BoxFuture;
use redis::aio::MultiplexedConnection;
use redis::{AsyncConnectionConfig, Cmd, RedisConnectionInfo, RedisError, RedisResult, Value};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::sync::Mutex;
use tokio::time::{Instant, timeout_at};
use wasmtime_wasi::runtime::{AbortOnDropJoinHandle, spawn};
use wasmtime_wasi_http::Error;

#[repr(C)]
pub struct RedisServer {
    pub host: Text,
    port: u16,
    secure: bool,
    /// Each is empty for none.
    user: Text,
    password: Text,
    database: u32,
}

impl RedisServer {
    pub fn origin(&self) -> Origin {
        Origin { secure: self.secure, host: self.host.text().into(), port: self.port }
    }

    pub fn login(&self) -> RedisConnectionInfo {
        let mut login = RedisConnectionInfo::default().set_db(self.database.into()).set_skip_set_lib_name();
        if !self.user.bytes().is_empty() {
            login = login.set_username(self.user.text());
        }
        if !self.password.bytes().is_empty() {
            login = login.set_password(self.password.text());
        }
        login
    }
}

/// The future carries the connection's traffic. Deadlines are the caller's.
pub async fn log_in<S: AsyncRead + AsyncWrite + Unpin + Send + 'static>(
    login: &RedisConnectionInfo,
    stream: S,
) -> RedisResult<(MultiplexedConnection, BoxFuture<'static, ()>)> {
    let config = AsyncConnectionConfig::new().set_response_timeout(None);
    let (connection, driver) = MultiplexedConnection::new_with_config(login, stream, config).await?;
    Ok((connection, Box::pin(driver)))
}

/// It closes when the last request lets go of it.
struct Link {
    connection: MultiplexedConnection,
    driver: AbortOnDropJoinHandle<()>,
    is_given_up: AtomicBool,
}

pub struct Remote {
    object: Object,
    server: Origin,
    login: RedisConnectionInfo,
    link: Mutex<Option<Arc<Link>>>,
}

impl Remote {
    pub fn new(object: Object, server: &RedisServer) -> Self {
        Self { object, server: server.origin(), login: server.login(), link: Mutex::new(None) }
    }

    pub async fn ask(
        &self,
        table: &StoreTable,
        client: &Client,
        request: &Request,
        room: usize,
    ) -> Result<Reply, StoreError> {
        let (mut command, mut reply) = (Cmd::new(), Reply::default());
        let mut add = |word: Text| _ = command.arg(word.bytes());
        request.lend(room, |lent| Sink::lend(&mut add, |sink| (table.command)(lent, sink)));
        if command.args_iter().len() == 0 {
            return Ok(reply);
        }

        let deadline = Instant::now() + table.limits.timeout.get();
        let link = timeout_at(deadline, self.link(client, deadline)).await.unwrap_or_else(|_| Err(table.timed_out()));
        let link = link.map_err(|error| table.reported(self.object, error))?;
        let failure = match timeout_at(deadline, command.query_async(&mut link.connection.clone())).await {
            Ok(Ok(value)) => {
                flatten(value, &mut reply);
                return Ok(reply);
            }
            Ok(Err(error)) if !spoils_connection(&error) => return Err(StoreError::Other(error.to_string())),
            Ok(Err(error)) => StoreError::Other(error.to_string()),
            Err(_) => table.timed_out(),
        };
        link.is_given_up.store(true, Ordering::Relaxed);
        Err(table.reported(self.object, failure))
    }

    async fn link(&self, client: &Client, deadline: Instant) -> Result<Arc<Link>, StoreError> {
        let mut kept = self.link.lock().await;
        kept.take_if(|link| link.driver.is_finished() || link.is_given_up.load(Ordering::Relaxed));
        Ok(match &*kept {
            Some(link) => link.clone(),
            // Boxed, so that a request on the kept connection does not carry a handshake's state.
            None => kept.insert(Box::pin(self.connect(client, deadline)).await?.into()).clone(),
        })
    }

    async fn connect(&self, client: &Client, deadline: Instant) -> Result<Link, StoreError> {
        let failed = |cause: String| StoreError::Other(format!("connect to Redis: {cause}"));
        let stream = client.dialler.dial_directly(&self.server, deadline).await.map_err(|error| match error {
            Error::HttpRequestDenied => StoreError::Denied,
            error => failed(error.to_string()),
        })?;
        let (connection, driver) = log_in(&self.login, stream).await.map_err(|error| failed(error.to_string()))?;
        Ok(Link { connection, driver: spawn(driver), is_given_up: false.into() })
    }
}

/// After a failover the old primary stays connected as a replica, while its name leads to the new one.
pub fn spoils_connection(error: &RedisError) -> bool {
    error.code().is_none_or(|code| matches!(code, "NOAUTH" | "READONLY"))
}

fn flatten(value: Value, reply: &mut Reply) {
    match value {
        Value::Int(number) => reply.number = number,
        Value::Nil => reply.items.push(None),
        Value::BulkString(bytes) => reply.items.push(Some(bytes)),
        Value::Array(values) => values.into_iter().for_each(|inner| flatten(inner, reply)),
        _ => {}
    }
}
