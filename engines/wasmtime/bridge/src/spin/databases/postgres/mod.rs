//! fermyon:spin/postgres@2.0.0, and spin:postgres 3 and 4.
#![allow(clippy::result_large_err, reason = "Wasmtime cannot lift a boxed record")]

mod address;
mod connect;
mod cursor;
mod decode;
mod encode;
mod errors;
mod line;
mod older;
mod session;
mod stream;
mod types;
mod wire;

use super::budget::Budget;
use super::functions::{Functions, Style, give, give_handle};
use super::table::DatabaseTable;
use crate::host::Host;
use errors::{OlderPgError, PgError};
use older::{v2, v3};
use rustls::RootCertStore;
use session::Session;
use std::sync::Arc;
use types::{DataType, Parameter, Value};
use wasmtime::component::{Lift, Linker, Lower, Resource};
use wasmtime::{Error, Result, ensure};

type Handle = Resource<Arc<Session>>;

#[derive(Clone)]
struct Builder {
    address: String,
    /// PEM, or empty.
    authorities: String,
}

impl Builder {
    fn of(address: String) -> Self {
        Self { address, authorities: String::new() }
    }
}

fn open(
    host: &mut Host,
    table: &'static DatabaseTable,
    Builder { address, authorities }: Builder,
) -> Result<impl Future<Output = Result<Arc<Session>>> + use<>> {
    Ok(Session::open(&host.guest.client.dialler, table, Budget::of(host, &table.limits)?, address, authorities))
}

fn own_parameters<P: TryInto<Parameter, Error: Into<Error>>>(parameters: Vec<P>) -> Result<Vec<Parameter>> {
    parameters.into_iter().map(|each| each.try_into().map_err(Into::into)).collect()
}

/// What every version has, given its types of error, parameter, column and value.
fn add_connection<E, P, D, V>(functions: &mut Functions<E>, table: &'static DatabaseTable) -> Result<()>
where
    E: From<Error> + Lower + 'static,
    P: TryInto<Parameter, Error: Into<Error>> + Lift + 'static,
    D: From<DataType> + Lower + 'static,
    V: From<Value> + Lower + 'static,
{
    functions.resource::<Arc<Session>>("connection")?;
    let start_open = move |host: &mut Host, (address,): (String,)| open(host, table, Builder::of(address));
    functions.define("[static]connection.open", Style::Blocking, start_open, give_handle)?;

    let execute = |host: &mut Host, (handle, sql, parameters): (Handle, String, Vec<P>)| {
        let session = host.table.get(&handle)?.clone();
        Ok(async move { session.execute(sql, own_parameters(parameters)?).await })
    };
    functions.define("[method]connection.execute", Style::Blocking, execute, give)?;

    let query = |host: &mut Host, (handle, sql, parameters): (Handle, String, Vec<P>)| {
        let session = host.table.get(&handle)?.clone();
        Ok(async move { Ok(session.query(sql, own_parameters(parameters)?).await?.convert::<D, V>()) })
    };
    functions.define("[method]connection.query", Style::Blocking, query, give)
}

fn check_authorities(pem: &str) -> Result<()> {
    let certificates = connect::certificates_of(pem)?;
    ensure!(!certificates.is_empty(), "it is not in PEM form");
    let mut roots = RootCertStore::empty();
    Ok(certificates.into_iter().try_for_each(|certificate| roots.add(certificate))?)
}

fn add_builder(functions: &mut Functions<PgError>, table: &'static DatabaseTable) -> Result<()> {
    functions.resource::<Builder>("connection-builder")?;
    functions.instance.func_wrap("[constructor]connection-builder", |store, (address,): (String,)| {
        Ok((give_handle(store, Builder::of(address))?,))
    })?;
    let name = "[method]connection-builder.set-ca-root";
    functions.instance.func_wrap(name, |mut store, (builder, pem): (Resource<Builder>, String)| {
        let builder = store.data_mut().table.get_mut(&builder)?;
        let checked = check_authorities(&pem).map(|()| builder.authorities = pem);
        Ok((checked.map_err(|error| PgError::Other(format!("invalid root certificate: {error}"))),))
    })?;
    let build = move |host: &mut Host, (builder,): (Resource<Builder>,)| {
        let builder = host.table.get(&builder)?.clone();
        open(host, table, builder)
    };
    functions.define("[method]connection-builder.build", Style::Blocking, build, give_handle)?;
    functions.define("[method]connection-builder.build-async", Style::Async, build, give_handle)
}

pub fn add_v2_to(linker: &mut Linker<Host>, name: &str, table: &'static DatabaseTable) -> Result<()> {
    add_connection::<OlderPgError, v2::Parameter, v2::DataType, v2::Value>(&mut Functions::of(linker, name)?, table)
}

pub fn add_v3_to(linker: &mut Linker<Host>, name: &str, table: &'static DatabaseTable) -> Result<()> {
    add_connection::<OlderPgError, v3::Parameter, v3::DataType, v3::Value>(&mut Functions::of(linker, name)?, table)
}

/// 4.1 and 4.2 only add functions.
pub fn add_v4_to(linker: &mut Linker<Host>, name: &str, table: &'static DatabaseTable) -> Result<()> {
    let mut functions = Functions::of(linker, name)?;
    add_connection::<PgError, Parameter, DataType, Value>(&mut functions, table)?;
    add_builder(&mut functions, table)?;
    let start_open = move |host: &mut Host, (address,): (String,)| open(host, table, Builder::of(address));
    functions.define("[static]connection.open-async", Style::Async, start_open, give_handle)?;
    let execute = |host: &mut Host, (handle, sql, parameters): (Handle, String, Vec<Parameter>)| {
        Ok(host.table.get(&handle)?.clone().execute(sql, parameters))
    };
    functions.define("[method]connection.execute-async", Style::Async, execute, give)?;
    let query = |host: &mut Host, (handle, sql, parameters): (Handle, String, Vec<Parameter>)| {
        Ok(host.table.get(&handle)?.clone().stream(sql, parameters))
    };
    functions.define("[method]connection.query-async", Style::Async, query, stream::Streaming::give)
}
