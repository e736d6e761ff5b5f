//! A connection string, and the servers that it names.

use crate::spin::databases::table::DatabaseTable;
use std::error::Error;
use tokio_postgres::Config;
use tokio_postgres::config::Host;
use wasmtime::{Result, bail, ensure, format_err};

const DEFAULT_PORT: u16 = 5432;

#[derive(Clone)]
pub struct Endpoint {
    /// What its certificate must be for.
    pub name: String,
    /// Where to connect. It is the name, unless there is a `hostaddr`.
    pub host: String,
    pub port: u16,
}

/// The parser's complaints can quote a piece of the password.
fn parse(text: &str) -> Result<Config> {
    text.parse().map_err(|error: tokio_postgres::Error| {
        let cause = error.source().map(ToString::to_string).unwrap_or_default();
        let is_safe = cause.starts_with("invalid value for option") || cause.starts_with("unknown option `ssl");
        format_err!("invalid connection string: {}", if is_safe { &cause } else { "bad syntax or an unknown option" })
    })
}

fn name_of(host: &Host) -> Result<String> {
    let Host::Tcp(name) = host else { bail!("Unix sockets are not supported") };
    ensure!(!name.contains('@'), "invalid connection string: write the @ of a user or a password as %40");
    Ok(name.clone())
}

/// Fails unless the component may connect to every one.
pub fn endpoints_of(text: &str, table: &DatabaseTable) -> Result<(Config, Vec<Endpoint>)> {
    let config = parse(text)?;
    let mut names = config.get_hosts().iter().map(name_of).collect::<Result<Vec<_>>>()?;
    let mut hosts: Vec<_> = config.get_hostaddrs().iter().map(ToString::to_string).collect();
    if hosts.is_empty() {
        hosts.clone_from(&names);
    } else if names.is_empty() {
        names.clone_from(&hosts);
    }
    let ports = config.get_ports();
    ensure!(!hosts.is_empty(), "the connection string names no host");
    ensure!(hosts.len() == names.len(), "the connection string needs one hostaddr for each host");
    ensure!(
        ports.len() <= 1 || ports.len() == hosts.len(),
        "the connection string needs one port, or one for each host"
    );

    let mut endpoints = Vec::new();
    for (place, (name, host)) in names.into_iter().zip(hosts).enumerate() {
        let port = *ports.get(place).or(ports.first()).unwrap_or(&DEFAULT_PORT);
        for each in [&name, &host] {
            let is_allowed = (table.allows_postgres)(table.component, each.as_str().into(), port);
            ensure!(is_allowed, "address postgres://{each}:{port} is not permitted");
        }
        endpoints.push(Endpoint { name, host, port });
    }
    // The client would look up the process's own, which a static program cannot.
    ensure!(config.get_user().is_some(), "the connection string names no user");
    Ok((config, endpoints))
}
