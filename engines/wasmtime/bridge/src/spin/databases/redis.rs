//! fermyon:spin/redis@2.0.0 and spin:redis/redis@3.0.0, which differ only in that the second is async.

use super::budget::Budget;
use super::functions::{Functions, Style, give, give_handle, variant};
use super::lease::{Lease, TooManyConnections};
use super::link::{Link, Protocol, dial_error};
use super::meter::Metered;
use super::pool::Pool;
use super::table::{DatabaseLimits, DatabaseTable, Residue};
use crate::ffi::Sink;
use crate::guest::Guest;
use crate::host::Host;
use crate::outgoing::Origin;
use crate::stores::{RedisServer, log_in, spoils_connection};
use futures::FutureExt;
use futures::future::{BoxFuture, ready};
use redis::aio::MultiplexedConnection;
use redis::{Arg, Cmd, FromRedisValue, ParsingError, RedisConnectionInfo, RedisResult, ToRedisArgs, Value, cmd};
use std::sync::{Arc, OnceLock};
use tokio::time::{Instant, timeout_at};
use wasmtime::component::{Linker, Lower, Resource};
use wasmtime::{Result, bail, format_err};

/// What the client keeps for each line of a reply, beside its bytes.
const LINE_OVERHEAD: usize = 32;

variant!(RedisFailure {
    InvalidAddress = "invalid-address",
    TooManyConnections = "too-many-connections",
    TypeError = "type-error",
    Other(String) = "other",
});

variant!(RedisArgument {
    Int64(i64) = "int64",
    Binary(Vec<u8>) = "binary",
});

variant!(RedisItem {
    Nil = "nil",
    Status(String) = "status",
    Int64(i64) = "int64",
    Binary(Vec<u8>) = "binary",
});

#[derive(Debug)]
struct InvalidAddress;

impl std::fmt::Display for InvalidAddress {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("invalid address")
    }
}

impl std::error::Error for InvalidAddress {}

impl From<wasmtime::Error> for RedisFailure {
    fn from(error: wasmtime::Error) -> Self {
        match error {
            _ if error.is::<InvalidAddress>() => Self::InvalidAddress,
            _ if error.is::<TooManyConnections>() => Self::TooManyConnections,
            _ if error.is::<ParsingError>() => Self::TypeError,
            _ => Self::Other(error.to_string()),
        }
    }
}

struct Redis(MultiplexedConnection);

impl Redis {
    async fn send(&self, command: &Cmd) -> RedisResult<Value> {
        command.query_async(&mut self.0.clone()).await
    }
}

impl Protocol for Redis {
    /// A user who may not ping gets an answer all the same.
    async fn answers(&self) -> bool {
        !self.send(&cmd("PING")).await.is_err_and(|error| spoils_connection(&error))
    }

    /// DISCARD may fail, since there need be no transaction. If there still is one, UNWATCH is only queued.
    async fn reset(&self) -> bool {
        let (discard, unwatch) = (cmd("DISCARD"), cmd("UNWATCH"));
        matches!(futures::future::join(self.send(&discard), self.send(&unwatch)).await, (_, Ok(Value::Okay)))
    }

    fn cancellation(&self) -> BoxFuture<'static, ()> {
        ready(()).boxed()
    }
}

type Connection = Arc<Lease<Redis>>;
type Handle = Resource<Connection>;

async fn connect(
    guest: &Guest,
    limits: &DatabaseLimits,
    to: Origin,
    login: RedisConnectionInfo,
) -> Result<Link<Redis>> {
    let deadline = Instant::now() + limits.connect.get();
    let connecting = async {
        let stream = guest.client.dialler.dial_directly(&to, deadline).await.map_err(dial_error)?;
        let weigh = |before, bytes: &[u8]| {
            before + bytes.len() + LINE_OVERHEAD * bytes.iter().filter(|&&byte| byte == b'\r').count()
        };
        let stream = Metered::new(stream, limits.allowance, Box::new(weigh));
        let meter = stream.meter.clone();
        let (client, driver) = log_in(&login, stream).await?;
        Ok(Link::new(Redis(client), driver.boxed(), meter))
    };
    let link: Result<_> = timeout_at(deadline, connecting).await.unwrap_or_else(|_| Err(format_err!("timed out")));
    link.map_err(|error| format_err!("connect to Redis: {error}"))
}

async fn open(guest: &Guest, table: &'static DatabaseTable, budget: Budget, address: String) -> Result<Connection> {
    static POOL: OnceLock<Pool<Redis>> = OnceLock::new();
    let mut found = None;
    Sink::lend(&mut |server: RedisServer| found = Some((server.origin(), server.login())), |sink| {
        (table.find_redis)(table.component, address.as_str().into(), sink);
    });
    let (to, login) = found.ok_or(InvalidAddress)?;
    let pool = POOL.get_or_init(|| Pool::new(&table.redis_pool));
    Ok(Lease::take(pool, table, budget, (&address, ""), connect(guest, &table.limits, to, login)).await?.into())
}

async fn ask(connection: &Connection, command: Cmd) -> Result<Value> {
    let size = command.args_iter().map(|word| if let Arg::Simple(bytes) = word { bytes.len() } else { 0 }).sum();
    let reply = connection.run(size, connection.client().send(&command)).await?;
    if reply.as_ref().is_err_and(spoils_connection) {
        connection.expect(Residue::Lasting);
    }
    Ok(reply?)
}

fn flatten(value: Value, items: &mut Vec<RedisItem>) -> Result<()> {
    let item = match value {
        Value::Array(inner) | Value::Set(inner) => return inner.into_iter().try_for_each(|each| flatten(each, items)),
        Value::Nil => RedisItem::Nil,
        Value::Okay => RedisItem::Status("OK".into()),
        Value::SimpleString(text) => RedisItem::Status(text),
        Value::Int(number) => RedisItem::Int64(number),
        Value::Boolean(truth) => RedisItem::Int64(truth.into()),
        Value::BulkString(bytes) | Value::BigNumber(bytes) => RedisItem::Binary(bytes),
        Value::Double(number) => RedisItem::Binary(number.to_string().into()),
        _ => bail!("the reply has a type of RESP3 that the interface cannot carry"),
    };
    items.push(item);
    Ok(())
}

async fn execute(connection: Connection, name: String, arguments: Vec<RedisArgument>) -> Result<Vec<RedisItem>> {
    let (mut command, mut items) = (cmd(&name), Vec::new());
    for argument in arguments {
        match argument {
            RedisArgument::Int64(number) => command.arg(number),
            RedisArgument::Binary(bytes) => command.arg(bytes),
        };
    }
    flatten(ask(&connection, command).await?, &mut items)?;
    Ok(items)
}

/// Sends a command that leaves nothing in its session.
fn call<T: FromRedisValue + Lower, A: ToRedisArgs>(
    host: &Host,
    handle: &Handle,
    name: &str,
    arguments: A,
) -> Result<impl Future<Output = Result<T>> + use<T, A>> {
    let (connection, mut command) = (host.table.get(handle)?.clone(), cmd(name));
    command.arg(arguments);
    Ok(async move { Ok(T::from_redis_value(ask(&connection, command).await?)?) })
}

pub fn add_to(linker: &mut Linker<Host>, name: &str, table: &'static DatabaseTable, style: Style) -> Result<()> {
    let mut functions = Functions::<RedisFailure>::of(linker, name)?;
    functions.resource::<Connection>("connection")?;
    let start_open = move |host: &mut Host, (address,): (String,)| {
        Ok(open(host.guest, table, Budget::of(host, &table.limits)?, address))
    };
    functions.define("[static]connection.open", style, start_open, give_handle)?;
    let start_execute = move |host: &mut Host, (handle, name, arguments): (Handle, String, Vec<RedisArgument>)| {
        let connection = host.table.get(&handle)?.clone();
        connection.expect((table.redis_residue)(name.as_str().into()));
        Ok(execute(connection, name, arguments))
    };
    functions.define("[method]connection.execute", style, start_execute, give)?;

    macro_rules! command {
        ($method:literal, $command:literal, ($($argument:ident: $type:ty),*) -> $result:ty) => {
            let start = |host: &mut Host, (handle, $($argument),*): (Handle, $($type),*)| {
                call::<$result, _>(host, &handle, $command, ($($argument,)*))
            };
            functions.define(concat!("[method]connection.", $method), style, start, give)?;
        };
    }
    command!("get", "GET", (key: String) -> Option<Vec<u8>>);
    command!("set", "SET", (key: String, value: Vec<u8>) -> ());
    command!("del", "DEL", (keys: Vec<String>) -> u32);
    command!("sadd", "SADD", (key: String, values: Vec<String>) -> u32);
    command!("srem", "SREM", (key: String, values: Vec<String>) -> u32);
    command!("smembers", "SMEMBERS", (key: String) -> Vec<String>);
    command!("publish", "PUBLISH", (channel: String, payload: Vec<u8>) -> ());
    // Spin's own choice of command, which a server's ACL may name.
    let start_incr =
        |host: &mut Host, (handle, key): (Handle, String)| call::<i64, _>(host, &handle, "INCRBY", (key, 1));
    functions.define("[method]connection.incr", style, start_incr, give)
}
