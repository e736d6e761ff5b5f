//! Opens a session, and makes a used one as good as new.

use super::address::Endpoint;
use super::errors::describe;
use super::wire::Approach;
use crate::outgoing::{Dialler, Origin};
use crate::spin::databases::link::{Link, Protocol, dial_error};
use crate::spin::databases::table::DatabaseLimits;
use futures::FutureExt;
use futures::future::{BoxFuture, join3};
use rustls::pki_types::{CertificateDer, pem::PemObject};
use std::hash::{BuildHasher, RandomState};
use std::net::SocketAddr;
use std::sync::Arc;
use tokio::net::TcpStream;
use tokio::time::{Instant, timeout_at};
use tokio_postgres::config::{LoadBalanceHosts, TargetSessionAttrs};
use tokio_postgres::{Client, Config, SimpleQueryMessage, Statement};
use wasmtime::{Result, ensure, format_err};

/// As DISCARD ALL, which would also remove the statements that the client keeps for looking up types.
const RESET: &str = "ROLLBACK; SET SESSION AUTHORIZATION DEFAULT; RESET ROLE; RESET ALL; CLOSE ALL; UNLISTEN *; \
                     SELECT pg_catalog.pg_advisory_unlock_all(); DISCARD TEMP; DISCARD SEQUENCES";
const FIND_PREPARED: &str = "SELECT FROM pg_catalog.pg_prepared_statements WHERE from_sql";

pub struct Postgres {
    pub client: Client,
    /// It finds a guest's PREPARE, and fails after a guest's DEALLOCATE ALL, which took the client's statements too.
    /// None for a server that only speaks the protocol, and so is not known to be resettable.
    find_prepared: Option<Statement>,
    approach: Arc<Approach>,
    peer: SocketAddr,
}

impl Protocol for Postgres {
    async fn answers(&self) -> bool {
        self.client.check_connection().await.is_ok()
    }

    /// The three travel together. BEGIN may fail. It keeps ROLLBACK from leaving a warning in the server's log.
    async fn reset(&self) -> bool {
        let Self { client, find_prepared: Some(find_prepared), .. } = self else { return false };
        let steps =
            join3(client.batch_execute("BEGIN"), client.batch_execute(RESET), client.execute(find_prepared, &[]));
        matches!(steps.await, (_, Ok(()), Ok(0)))
    }

    /// The server notices a closed connection only when it next writes, and keeps its locks until then.
    fn cancellation(&self) -> BoxFuture<'static, ()> {
        let (token, approach, peer) = (self.client.cancel_token(), self.approach.clone(), self.peer);
        let cancel = async move {
            let (stream, begun) = approach.begin(TcpStream::connect(peer).await?).await?;
            wasmtime::error::Ok(token.cancel_query_raw(stream, begun).await?)
        };
        cancel.map(drop).boxed()
    }
}

pub fn certificates_of(pem: &str) -> Result<Vec<CertificateDer<'static>>> {
    let certificates = CertificateDer::pem_slice_iter(pem.trim_start_matches('\u{feff}').as_bytes());
    certificates.collect::<Result<_, _>>().map_err(|_| format_err!("it is not in PEM form"))
}

async fn is_read_only(client: &Client) -> Result<bool> {
    let messages = client.simple_query("SHOW transaction_read_only").await?;
    Ok(messages
        .iter()
        .any(|each| matches!(each, SimpleQueryMessage::Row(row) if matches!(row.try_get(0), Ok(Some("on"))))))
}

async fn connect_to(
    endpoint: &Endpoint,
    approach: Approach,
    mut config: Config,
    deadline: Instant,
) -> Result<Link<Postgres>> {
    let origin = Origin { secure: false, host: endpoint.host.clone(), port: endpoint.port };
    let (socket, address) = approach.dialler.connect(&origin, deadline).await.map_err(dial_error)?;
    let (stream, begun) = approach.begin(socket).await?;
    let meter = stream.meter.clone();
    begun.tell(&mut config);
    let (client, driver) = config.connect_raw(stream, begun).await?;
    let peer = SocketAddr::new(address, endpoint.port);
    let session = Postgres { client, find_prepared: None, approach: approach.into(), peer };
    let mut link = Link::new(session, driver.map(drop).boxed(), meter);

    let client = &link.client.client;
    let greeting = async {
        match config.get_target_session_attrs() {
            TargetSessionAttrs::ReadWrite => ensure!(!is_read_only(client).await?, "the database allows no writes"),
            TargetSessionAttrs::ReadOnly => ensure!(is_read_only(client).await?, "the database is not read-only"),
            _ => {}
        }
        Ok(client.prepare(FIND_PREPARED).await.ok())
    };
    let greeted = link.drive(std::pin::pin!(greeting)).await;
    link.client.find_prepared = greeted.map_err(|_| format_err!("the server's greeting is too large"))??;
    Ok(link)
}

/// Tries the endpoints in turn. One that is silent leaves time for the rest.
pub async fn connect(
    dialler: &'static Dialler,
    limits: &DatabaseLimits,
    (config, mut endpoints): (Config, Vec<Endpoint>),
    authorities: &str,
) -> Result<Link<Postgres>> {
    if config.get_load_balance_hosts() == LoadBalanceHosts::Random {
        let random = RandomState::new();
        endpoints.sort_by_cached_key(|endpoint| random.hash_one((&endpoint.host, endpoint.port)));
    }
    let end = Instant::now() + limits.connect.get();
    let mut failures = Vec::new();
    for (tried, endpoint) in endpoints.iter().enumerate() {
        let share = (end - Instant::now()) / (endpoints.len() - tried) as u32;
        let deadline = tokio::time::sleep(*config.get_connect_timeout().unwrap_or(&share)).deadline();
        let approach = Approach {
            dialler,
            name: endpoint.name.clone(),
            mode: config.get_ssl_mode(),
            negotiation: config.get_ssl_negotiation(),
            authorities: certificates_of(authorities)?,
            allowance: limits.allowance,
        };
        let connecting = timeout_at(deadline, connect_to(endpoint, approach, config.clone(), deadline));
        match connecting.await.unwrap_or_else(|_| Err(format_err!("timed out"))) {
            Ok(link) => return Ok(link),
            Err(error) => {
                failures.push(format!("connect to {}:{}: {}", endpoint.host, endpoint.port, describe(&error)))
            }
        }
    }
    Err(format_err!("{}", failures.join("; ")))
}
